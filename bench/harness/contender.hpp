// What is timed on a workload: qnpu's forms, the peers and the physical limits.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/workload.hpp"

namespace bench {

struct Settings {
  std::string isa;  // qnpu's tier
  int threads = 1;
  bool one_call = false;  // the peers are compared with the one-call form, not with a plan's run
  int passes = 9;
  double pass_ms = 8;
  std::vector<std::string> peers;  // names, or their beginnings; empty for all
  std::string python;              // an interpreter that has the Python peers
  std::string ggml;                // the path of a libggml-cpu
  std::string tool;                // the qnpu command, which runs the models

  bool wants(const std::string& peer) const;
};

enum class Role {
  qnpu,
  qnpu_plan,
  qnpu_one_call,
  qnpu_threads,
  peer,
  call_overhead,
  copy_limit,
  arithmetic_limit
};

// How an output compares with the reference's.
struct Agreement {
  double differing = 0;  // the share of elements
  double largest = 0;    // the largest difference
  bool exact() const { return differing == 0; }
};

// A pass on a model takes the best of at least this many runs, of which the first is cold.
inline constexpr std::int64_t fewest_model_runs = 5;

using Call = std::function<void()>;

struct Contender {
  std::string name{};
  Call run{};  // writes the workload's output
  Role role = Role::peer;
  bool unsigned_output = false;  // writes uint8 codes, 128 above the int8 ones
  double repeats = 1;            // how many runs make up the workload

  // In place of `run`, for another process: makes some calls and returns the seconds of one.
  std::function<double(std::int64_t calls)> time_remotely{};
  std::optional<Agreement> agreement{};
  std::optional<std::size_t> overhead{};  // the index of the contender that times an empty call
};

using Contenders = std::vector<Contender>;

// qnpu on one workload. Each call but `plan` writes the output; only the first two are required.
struct Subject {
  Call reference{};
  Call run{};
  Call plan{};
  Call one_call{};
  Call threaded{};
};

// Each file in subjects/ registers the operators that it runs, so that a program can link just one.
using SubjectMaker = Subject (*)(const Workload&, const Settings&);
bool register_subject(std::initializer_list<Op> ops, SubjectMaker maker);
SubjectMaker subject_for(Op op);

// The tier of that name, or the best one for an empty name. Throws if it cannot run here.
std::string resolve_isa(const std::string& name);

}  // namespace bench
