// recorded_cases FOLDER...: every case must give its recorded bytes on each tier that runs here,
// both whole and as parts on threads. Every row of the matrix builds this, so it does without the
// checker and the tool's commands.
#include <cstddef>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <vector>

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

Status reproduce(const Case& call, Isa isa, Executor& pool) {
  const std::vector<AnyConstView> inputs = views_of(call.inputs);
  std::vector<Tensor> recorded = call.outputs;
  const std::vector<AnyView> described = mutable_views_of(recorded);
  QNPU_LET(plan, AnyPlan::create(call.op, inputs, described, {call.engine, isa}));
  for (const int parts : {1, most_parts}) {
    QNPU_LET(outputs, inverted(recorded));
    const std::vector<AnyView> views = mutable_views_of(outputs);
    const std::size_t scratch_bytes = plan.scratch_bytes() * static_cast<std::size_t>(parts);
    QNPU_LET(scratch, Memory::heap().acquire("scratch", scratch_bytes));
    QNPU_TRY(run_parts(plan, &pool, parts, scratch.buffer(), AnyPlan::Inputs(inputs),
                       AnyPlan::Outputs(views)));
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
  bool right = true;
  for (const Isa isa : all_isas) {
    const Status status = is_available(isa) ? reproduce(*entry.call, isa, pool) : Status{};
    if (!status.ok()) {
      std::cout << entry.place << ' ' << entry.name << ": " << status.message() << '\n';
      right = false;
    }
  }
  return right;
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
  bool right = count > 1;
  for (int i = 1; i < count; ++i) {
    right = qnpu::reproduces_folder(folders[i]) && right;
  }
  return right ? 0 : 1;
}
