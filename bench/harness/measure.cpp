#include "harness/measure.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iostream>
#include <map>
#include <stdexcept>
#include <utility>

#include "harness/timing.hpp"
#include "peers/peers.hpp"
#include "peers/python_peers.hpp"
#include "subjects/models.hpp"

namespace bench {
namespace {

std::map<Op, SubjectMaker>& subjects() {
  static std::map<Op, SubjectMaker> makers;
  return makers;
}

template <class Element>
Agreement compare_as(const Tensor& actual, const Tensor& expected) {
  const auto* actual_values = actual.data<Element>();
  const auto* expected_values = expected.data<Element>();
  const std::size_t count = actual.count();
  std::size_t differing = 0;
  double largest = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const double difference = std::abs(static_cast<double>(actual_values[i]) - expected_values[i]);
    differing += difference == 0 ? 0 : 1;
    largest = std::max(largest, difference);
  }
  // The bytes are known to differ, if only in the sign of a zero.
  return {static_cast<double>(std::max<std::size_t>(differing, 1)) / static_cast<double>(count),
          largest};
}

Agreement compare(const Tensor& actual, const Tensor& expected) {
  if (std::memcmp(actual.data(), expected.data(), actual.bytes()) == 0) {
    return {};
  }
  switch (expected.type) {
    case Type::int8:
      return compare_as<std::int8_t>(actual, expected);
    case Type::uint8:
      return compare_as<std::uint8_t>(actual, expected);
    case Type::int16:
      return compare_as<std::int16_t>(actual, expected);
    default:
      return compare_as<float>(actual, expected);
  }
}

void spoil(const Tensor& output, int byte) {
  std::memset(output.data(), byte, output.bytes());
}

Tensor expected_output(const Workload& workload, const Subject& subject) {
  spoil(workload.output, 0x55);
  subject.reference();
  Tensor expected = workload.output;
  expected.buffer = allocate(expected.bytes());
  std::memcpy(expected.data(), workload.output.data(), expected.bytes());
  return expected;
}

void verify(Contenders& contenders, const Tensor& output, const Tensor& expected) {
  for (Contender& contender : contenders) {
    if (contender.role != Role::qnpu_plan) {
      spoil(output, 0x2a);
      contender.run();
      contender.agreement =
          compare(output, contender.unsigned_output ? as_unsigned(expected) : expected);
    }
  }
}

void add_subject(const Subject& subject, Contenders& contenders) {
  for (const Contender& form : {Contender{"qnpu", subject.run, Role::qnpu},
                                Contender{"qnpu plan", subject.plan, Role::qnpu_plan},
                                Contender{"qnpu one call", subject.one_call, Role::qnpu_one_call},
                                Contender{"qnpu threads", subject.threaded, Role::qnpu_threads}}) {
    if (form.run) {
      contenders.push_back(form);
    }
  }
}

// A peer's fault costs only its own figure.
void try_peer(const Workload& workload, const std::string& name, const Call& add) {
  try {
    add();
  } catch (const std::exception& error) {
    std::cerr << workload.name << ": leaving out " << name << ": " << error.what() << '\n';
  }
}

// Everything that can run the workload, each compared with qnpu's reference tier.
Contenders enter_operator(const Workload& workload, const Settings& settings, PythonPeers& python) {
  Contenders contenders;
  Subject subject = subject_for(workload.op)(workload, settings);
  if (settings.one_call && subject.one_call) {
    subject.run = std::exchange(subject.one_call, {});
  }
  const Tensor expected = expected_output(workload, subject);
  add_subject(subject, contenders);
  for (const NativePeer& peer : native_peers()) {
    if (settings.wants(peer.name)) {
      try_peer(workload, peer.name, [&] { peer.add(workload, settings, contenders); });
    }
  }
  verify(contenders, workload.output, expected);
  try_peer(workload, "the Python peers", [&] { python.add(workload, expected, contenders); });
  add_copy_limits(workload, contenders);
  add_arithmetic_limit(workload.multiply_adds(), settings, contenders);
  return contenders;
}

Contenders enter_model(const Workload& workload, const Settings& settings, PythonPeers& python) {
  Contenders contenders;
  const TemporaryFolder reference;
  add_model_subject(workload, settings, reference.path(), contenders);
  try_peer(workload, "the Python peers", [&] {
    const double multiply_adds = python.add_model(workload, reference.path(), contenders);
    add_arithmetic_limit(multiply_adds, settings, contenders);
  });
  return contenders;
}

void refuse_wrong_output(const Contenders& contenders) {
  for (const Contender& contender : contenders) {
    if (contender.role != Role::peer && contender.agreement && !contender.agreement->exact()) {
      throw std::runtime_error(contender.name + " differs from the reference tier in " +
                               std::to_string(100 * contender.agreement->differing) +
                               "% of the output");
    }
  }
}

void record(const Contenders& contenders, const std::vector<double>& times, Measurement& result) {
  std::map<Role, double> best;
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    double& time = best.emplace(contenders[i].role, times[i]).first->second;
    time = std::min(time, times[i]);
  }
  const auto time_of = [&best](Role role) {
    return best.count(role) != 0 ? Microseconds(best[role]) : std::nullopt;
  };
  result.qnpu = time_of(Role::qnpu);
  result.plan = time_of(Role::qnpu_plan);
  result.one_call = time_of(Role::qnpu_one_call);
  result.threaded = time_of(Role::qnpu_threads);
  result.limit = std::max(time_of(Role::copy_limit), time_of(Role::arithmetic_limit));

  for (std::size_t i = 0; i < contenders.size(); ++i) {
    const Contender& peer = contenders[i];
    if (peer.role == Role::peer) {
      double time = times[i];
      if (peer.overhead) {
        // Noise in the difference must not put a peer ahead of a plain copy.
        const double least = std::min(time, time_of(Role::copy_limit).value_or(0));
        time = std::max(time - times[*peer.overhead], least);
      }
      result.peers.push_back({peer.name, time, peer.agreement});
    }
  }
  std::sort(result.peers.begin(), result.peers.end(),
            [](const PeerTime& left, const PeerTime& right) { return left.us < right.us; });
}

}  // namespace

bool Settings::wants(const std::string& peer) const {
  return peers.empty() || std::any_of(peers.begin(), peers.end(), [&](const std::string& name) {
           return peer.rfind(name, 0) == 0;
         });
}

bool register_subject(std::initializer_list<Op> ops, SubjectMaker maker) {
  for (const Op op : ops) {
    subjects()[op] = maker;
  }
  return true;
}

SubjectMaker subject_for(Op op) {
  return subjects()[op];
}

const PeerTime* Measurement::fastest_exact() const {
  const auto found = std::find_if(peers.begin(), peers.end(), [](const PeerTime& peer) {
    return peer.agreement && peer.agreement->exact();
  });
  return found == peers.end() ? nullptr : &*found;
}

Measurement measure(const Workload& description, const Settings& settings, PythonPeers& python) {
  Measurement result{description};
  Workload workload = description;
  materialize(workload);
  try {
    const auto enter = workload.op == Op::model ? enter_model : enter_operator;
    const Contenders contenders = enter(workload, settings, python);
    refuse_wrong_output(contenders);
    record(contenders, time_in_turns(contenders, settings), result);
  } catch (const std::exception& error) {
    result.fault = error.what();
  }
  return result;
}

}  // namespace bench
