// recorded_cases FOLDER...: every case must give its recorded bytes on each tier that runs here,
// both whole and as parts on threads, by some release of its engine. Where the rule has a tail, the
// elements there may be the next rule's. Every row of the matrix builds this, so it does without
// the checker and the tool's commands.
#include <algorithm>
#include <cstddef>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "qnpu/engines/releases.hpp"
#include "qnpu/io/case_file.hpp"
#include "qnpu/io/thread_pool.hpp"

namespace qnpu {
namespace {

constexpr int most_parts = 3;

std::size_t size_in_bytes(const Tensor& tensor) {
  return static_cast<std::size_t>(tensor.bytes());
}

/// Every byte starts wrong, so that one which no part writes is noticed.
Result<std::vector<Tensor>> inverted(const std::vector<Tensor>& tensors) {
  std::vector<Tensor> copies;
  for (const Tensor& tensor : tensors) {
    QNPU_LET(copy, tensor.clone());
    auto* bytes = static_cast<unsigned char*>(copy.data());
    for (std::size_t i = 0; i < size_in_bytes(copy); ++i) {
      bytes[i] ^= 0xFFU;
    }
    copies.push_back(copy);
  }
  return copies;
}

/// Gives `output` the recorded value wherever the engine's tail gives that.
Status take_tail(Case call, Tail tail, Isa isa, Tensor& output) {
  call.engine.is_in_tail = true;
  QNPU_LET(others, run_case(call, {isa}));
  const Shape& shape = output.info().shape;
  const std::int64_t count = tail.of_channels ? shape.last() : shape.elements();
  for (std::int64_t i = 0; i < output.elements(); ++i) {
    const bool is_in_tail = tail.block == 1 || i % count >= count - count % tail.block ||
                            (tail.of_channels && output.info().layout == Layout::nchw);
    if (is_in_tail && others[0].get(i) == call.outputs[0].get(i)) {
      output.set(i, others[0].get(i));
    }
  }
  return {};
}

Status reproduce(const Case& call, Isa isa, Executor& pool) {
  const Rule* rule = nullptr;
  Options options = {call.engine, isa};
  options.engine.deciding_rule = &rule;
  const std::vector<AnyConstView> inputs = views_of(call.inputs);
  std::vector<Tensor> recorded = call.outputs;
  const std::vector<AnyView> described = mutable_views_of(recorded);
  QNPU_LET(plan, AnyPlan::create(call.op, inputs, described, options));
  for (const int parts : {1, most_parts}) {
    QNPU_LET(outputs, inverted(recorded));
    const std::vector<AnyView> views = mutable_views_of(outputs);
    const std::size_t scratch_bytes = plan.scratch_bytes() * static_cast<std::size_t>(parts);
    QNPU_LET(scratch, Memory::heap().acquire("scratch", scratch_bytes));
    QNPU_TRY(run_parts(plan, &pool, parts, scratch.buffer(), AnyPlan::Inputs(inputs),
                       AnyPlan::Outputs(views)));
    if (rule != nullptr && rule->tail.block != 0) {
      QNPU_TRY(take_tail(call, rule->tail, isa, outputs[0]));
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (std::memcmp(outputs[i].data(), recorded[i].data(), size_in_bytes(outputs[i])) != 0) {
        return invalid(name(isa), "output {} differs when run in {} parts", i, parts);
      }
    }
  }
  return {};
}

bool reproduces_everywhere(const io::CaseEntry& entry, Executor& pool) {
  if (!entry.call) {
    std::cout << entry.name << ": " << entry.error << '\n';
    return false;
  }
  Case call = *entry.call;
  std::string faults;
  for (const Engine& release : releases_of(entry.call->engine)) {
    call.engine = release;
    const std::size_t before = faults.size();
    for (const Isa isa : all_isas) {
      if (const Status status = is_available(isa) ? reproduce(call, isa, pool) : Status{};
          !status.ok()) {
        faults += std::string("\n  ") + release.name + ": " + status.message();
      }
    }
    if (faults.size() == before) {
      return true;
    }
  }
  std::cout << entry.place << ' ' << entry.name << ':' << faults << '\n';
  return false;
}

bool reproduces_folder(const char* folder) {
  io::ThreadPool pool(most_parts);
  int cases = 0;
  int right = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (file.path().extension() == ".jsonl") {
      io::for_each_case(file.path(), {}, [&](const io::CaseEntry& entry) {
        ++cases;
        right += reproduces_everywhere(entry, pool) ? 1 : 0;
      });
    }
  }
  std::cout << right << " of " << cases << " cases in " << folder << " match on:";
  for (const Isa isa : all_isas) {
    if (is_available(isa)) {
      std::cout << ' ' << name(isa);
    }
  }
  std::cout << '\n';
  return cases > 0 && right == cases;
}

}  // namespace
}  // namespace qnpu

int main(int count, char** folders) {
  const auto is_folder = [](const char* path) { return std::filesystem::is_directory(path); };
  if (count < 2 || !std::all_of(folders + 1, folders + count, is_folder)) {
    std::cerr << "usage: recorded_cases_tests FOLDER..., such as tests/data/cases\n";
    return 2;
  }
  bool right = true;
  for (int i = 1; i < count; ++i) {
    right = qnpu::reproduces_folder(folders[i]) && right;
  }
  return right ? 0 : 1;
}
