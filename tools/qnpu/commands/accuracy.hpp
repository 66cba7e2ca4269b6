// What the forms of `qnpu accuracy` share: scales, a model, and number formats.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/arguments.hpp"
#include "qnpu/accuracy/accuracy.hpp"
#include "report/plot.hpp"
#include "report/records.hpp"

namespace qnpu::tool {

/// As typed. An empty text is an option that was left out.
struct AccuracyArguments {
  std::string model;
  std::vector<std::string> inputs;
  FormatArguments input_format{"--input"};
  std::vector<std::string> scales;
  std::string sweep;
  std::string dtype;
  std::string zero_point;
  std::string rule;
  std::string bits;
  bool truncated = false;
  std::string spread;
  std::string against;
  std::string metric;
  std::string weights;
  std::vector<std::string> formats;
  std::string tensors;
  std::string csv;
  std::string svg;
};

/// One study in each of its forms.
struct AccuracyStudy {
  std::vector<Record> records;
  std::string text;
  Plot plot;
  Exit outcome = Exit::ok;
};

/// A figure that a table's cells or a plot can show.
struct Metric {
  const char* name;
  Column column;
  PlotAxis axis;
};

/// Those of `add_accuracy`.
std::vector<Metric> accuracy_metrics();
/// The first one, unless `text` names another.
Metric metric_named(const std::string& text, const std::vector<Metric>& metrics);
void add_accuracy(Record& record, const std::optional<Accuracy>& accuracy);

AccuracyStudy study_scales(const AccuracyArguments& arguments, const Settings& settings);
AccuracyStudy study_formats(const AccuracyArguments& arguments, const Settings& settings);
AccuracyStudy study_model(const AccuracyArguments& arguments, const Settings& settings);

}  // namespace qnpu::tool
