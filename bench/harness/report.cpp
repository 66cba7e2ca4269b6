#include "harness/report.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

namespace bench {
namespace {

using Figure = std::optional<double>;
using Json = nlohmann::ordered_json;

// Three significant digits, and no exponent.
std::string text_of(Figure figure, const char* unit = "") {
  if (!figure || *figure <= 0) {
    return "-";
  }
  const int decimals = std::clamp(2 - static_cast<int>(std::floor(std::log10(*figure))), 0, 3);
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << *figure << unit;
  return text.str();
}

Figure ratio(Figure numerator, Figure denominator) {
  return numerator && denominator ? Figure(*numerator / *denominator) : std::nullopt;
}

Figure time_of(const PeerTime* peer) {
  return peer != nullptr ? Figure(peer->us) : std::nullopt;
}

std::string text_of(const PeerTime* peer) {
  return peer != nullptr ? peer->name + " " + text_of(peer->us) : "-";
}

void print_cells(std::ostream& out, const std::vector<std::string>& cells) {
  for (const std::string& cell : cells) {
    out << "| " << cell << ' ';
  }
  out << '|' << std::endl;
}

void print_head(std::ostream& out, const std::vector<std::string>& titles) {
  out << '\n';
  print_cells(out, titles);
  print_cells(out, std::vector<std::string>(titles.size(), "---"));
}

class Ratios {
 public:
  void add(Figure value, const std::string& workload) {
    if (value) {
      values_.emplace_back(*value, workload);
    }
  }

  std::string geometric_mean() const {
    double sum = 0;
    for (const auto& value : values_) {
      sum += std::log(value.first);
    }
    const auto count = static_cast<double>(values_.size());
    return values_.empty() ? "-" : text_of(std::exp(sum / count), "x");
  }

  std::string lowest() const { return named(std::min_element(values_.begin(), values_.end())); }
  std::string highest() const { return named(std::max_element(values_.begin(), values_.end())); }

 private:
  using Values = std::vector<std::pair<double, std::string>>;

  std::string named(Values::const_iterator value) const {
    return value == values_.end() ? "-" : text_of(value->first, "x") + " (" + value->second + ")";
  }

  Values values_;
};

void print_family(std::ostream& out, const Measurements& rows, const std::string& family, bool core,
                  const std::string& start = "") {
  int count = 0;
  Ratios speedups;
  Ratios exact_speedups;
  Ratios gaps;
  for (const Measurement& row : rows) {
    if (row.workload.family == family && row.workload.core == core && row.qnpu &&
        row.workload.name.rfind(start, 0) == 0) {
      ++count;
      speedups.add(ratio(time_of(row.fastest()), row.qnpu), row.workload.name);
      exact_speedups.add(ratio(time_of(row.fastest_exact()), row.qnpu), row.workload.name);
      gaps.add(ratio(row.qnpu, row.limit), row.workload.name);
    }
  }
  if (count > 0) {
    print_cells(out, {family + (start.empty() ? "" : ", " + start) + (core ? "" : ", other rows"),
                      std::to_string(count), speedups.geometric_mean(), speedups.lowest(),
                      exact_speedups.geometric_mean(), exact_speedups.lowest(),
                      gaps.geometric_mean(), gaps.highest()});
  }
}

Json json_of(Figure figure) {
  return figure ? Json(*figure) : Json();
}
Json name_of(const PeerTime* peer) {
  return peer != nullptr ? Json(peer->name) : Json();
}

Json json_of(const PeerTime& peer) {
  Json entry = {{"name", peer.name}, {"us", peer.us}};
  if (peer.agreement) {
    entry["differing"] = peer.agreement->differing;
    entry["max_abs_diff"] = peer.agreement->largest;
  }
  return entry;
}

}  // namespace

void print_table_head(std::ostream& out, const std::string& family, const Settings& settings) {
  std::vector<std::string> titles = {
      family + " (µs)", "qnpu",  "fastest peer", "speed-up", "fastest exact peer",
      "speed-up",       "limit", "plan",         "one call"};
  if (settings.threads > 1) {
    titles.push_back(std::to_string(settings.threads) + " threads");
  }
  print_head(out, titles);
}

void print_row(std::ostream& out, const Measurement& row, const Settings& settings,
               bool all_peers) {
  std::vector<std::string> cells = {row.workload.name + (row.workload.core ? "" : " †"),
                                    row.fault.empty() ? text_of(row.qnpu) : "FAILED: " + row.fault};
  for (const PeerTime* peer : {row.fastest(), row.fastest_exact()}) {
    cells.push_back(text_of(peer));
    cells.push_back(text_of(ratio(time_of(peer), row.qnpu), "x"));
  }
  std::set<std::string> shown;  // a peer may have several forms
  for (const PeerTime& peer : row.peers) {
    if (all_peers && shown.insert(peer.name).second && shown.size() > 1) {
      cells[2] += ", " + text_of(&peer);
    }
  }
  cells.insert(cells.end(), {text_of(row.limit), text_of(row.plan), text_of(row.one_call)});
  if (settings.threads > 1) {
    cells.push_back(text_of(ratio(row.qnpu, row.threaded), "x"));
  }
  print_cells(out, cells);
}

void print_summary(std::ostream& out, const Measurements& rows) {
  print_head(out, {"family", "rows", "over the fastest peer", "floor",
                   "over the fastest exact peer", "floor", "time over the limit", "worst"});
  for (const char* family : {"elementwise", "layout", "layers", "pools", "models"}) {
    print_family(out, rows, family, true);
    print_family(out, rows, family, false);
  }
  print_family(out, rows, "formats", true, "quantize");
  print_family(out, rows, "formats", true, "dequantize");
  out << "\nRatios are geometric means. † marks the other rows, which have a mean of their own.\n";
}

void print_flatness_head(std::ostream& out) {
  print_head(out, {"workload", "qnpu (µs)", "ten times the size (µs)", "time per element",
                   "the limit's time per element"});
}

void print_flatness(std::ostream& out, const Measurement& usual, const Measurement& large,
                    double growth) {
  const std::string fault = usual.fault + large.fault;
  print_cells(out, {usual.workload.name, fault.empty() ? text_of(usual.qnpu) : "FAILED: " + fault,
                    text_of(large.qnpu), text_of(ratio(ratio(large.qnpu, usual.qnpu), growth), "x"),
                    text_of(ratio(ratio(large.limit, usual.limit), growth), "x")});
}

void write_json(std::ostream& out, const Measurements& rows, const Settings& settings) {
  Json list = Json::array();
  for (const Measurement& row : rows) {
    Json peers = Json::array();
    for (const PeerTime& peer : row.peers) {
      peers.push_back(json_of(peer));
    }
    list.push_back({{"family", row.workload.family},
                    {"workload", row.workload.name},
                    {"isa", settings.isa},
                    {"qnpu_us", json_of(row.qnpu)},
                    {"peer", name_of(row.fastest())},
                    {"peer_us", json_of(time_of(row.fastest()))},
                    {"exact_peer", name_of(row.fastest_exact())},
                    {"exact_peer_us", json_of(time_of(row.fastest_exact()))},
                    {"limit_us", json_of(row.limit)},
                    {"plan_us", json_of(row.plan)},
                    {"one_call_us", json_of(row.one_call)},
                    {"threaded_us", json_of(row.threaded)},
                    {"core", row.workload.core},
                    {"peers", peers}});
  }
  out << list.dump(1) << '\n';
}

}  // namespace bench
