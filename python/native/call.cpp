#include "call.hpp"

#include <algorithm>
#include <functional>
#include <unordered_map>

#include "qnpu/check/output_layout.hpp"
#include "qnpu/io/attributes.hpp"

namespace qnpu::python {
namespace {

bool is_list_of_tensors(nb::handle value) {
  if (!(PyList_Check(value.ptr()) || PyTuple_Check(value.ptr())) || nb::len(value) == 0) {
    return false;
  }
  return nb::hasattr(value[0], "__dlpack__");
}

/// The input whose type an output has unless told otherwise, or null.
const TensorInfo* model_for(const Port& output, const std::vector<Tensor>& inputs) {
  const TensorInfo* found = nullptr;
  for (const Tensor& input : inputs) {
    if (contains(output.types.set, input.info().dtype) &&
        (found == nullptr || found->dtype == DType::boolean)) {
      found = &input.info();
    }
    // A bias or an index says nothing of the result, and only a mask is looked past.
    if (input.info().dtype != DType::boolean) {
      break;
    }
  }
  return found;
}

DType first_type(const Port& port) {
  std::size_t index = 0;
  while (index + 1 < dtype_count && !contains(port.types.set, static_cast<DType>(index))) {
    ++index;
  }
  return static_cast<DType>(index);
}

/// Whether a result that was given no scale is in its input's: the operator moves codes or takes
/// their average, or else, as `maximum` does, it asks for no scale and no multiplier.
bool keeps_scale(const Function& function, const Case& call, const Port& output) {
  const std::vector<std::string>& keys = function.attributes;
  return output.types.set == every_type || std::holds_alternative<Pool2d>(call.op) ||
         std::holds_alternative<ResizeBilinear>(call.op) ||
         (std::count(keys.begin(), keys.end(), "multiplier") == 0 && define_case(call).ok());
}

}  // namespace

Function::Function(const Operator& usual)
    : op(usual),
      input_ports(info_of(usual).signature.inputs),
      output_ports(info_of(usual).signature.outputs),
      is_quantize(std::holds_alternative<Quantize>(usual) ||
                  std::holds_alternative<QuantizeFloat>(usual)) {
  for (const Port& port : input_ports) {
    std::string& keyword = inputs.emplace_back(port.name());
    std::replace_if(
        keyword.begin(), keyword.end(),
        [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  }
  for (const Attribute& attribute : attributes_of(op)) {
    attributes.emplace_back(attribute.key);
    for (std::size_t i = 0; i < usual_keywords; ++i) {
      hides_usual_keyword |= attributes.back() == common_keywords[i].first;
    }
  }
}

Call::Call(const Function& function, const nb::tuple& values, const nb::dict& keywords,
           std::initializer_list<nb::handle> usual)
    : function_(function), listed_(values) {
  const bool takes_several =
      function.inputs.size() > 1 || function.input_ports[0].is(Port::variadic);
  if (takes_several && values.size() == 1 && is_list_of_tensors(values[0])) {
    listed_ = nb::tuple(nb::handle(values[0]));
  }
  Handles inputs(&memory_);
  inputs.reserve(listed_.size());
  for (const nb::handle value : listed_) {
    inputs.push_back(value);
  }
  constexpr std::size_t quantize_arguments = 4;
  if (function.is_quantize && inputs.size() > 1 && inputs.size() <= quantize_arguments) {
    for (std::size_t i = 1; i < inputs.size(); ++i) {
      given_.*common_keywords[i - 1].second = unless_none(inputs[i]);
    }
    inputs.resize(1);
  }
  for (const nb::handle& value : usual) {
    const auto& [key, member] = common_keywords[&value - usual.begin()];
    if (!function.hides_usual_keyword && !(given_.*member)) {
      given_.*member = unless_none(value);
    } else if (!value.is_none()) {
      read_keyword(key, value, inputs);
    }
  }
  for (const auto& [key, value] : keywords) {
    read_keyword(text_from(key, "a keyword"), value, inputs);
  }
  read_inputs(inputs);
  if (given_.has_quantization() && std::holds_alternative<Dequantize>(function.op)) {
    describe_codes();
  }
}

void Call::read_keyword(std::string_view key, nb::handle value, Handles& inputs) {
  const std::vector<std::string>& attributes = function_.attributes;
  if (std::find(attributes.begin(), attributes.end(), key) != attributes.end()) {
    attributes_.append(attributes_.empty() ? "\"" : ",\"").append(key).append("\":");
    return append_json(attributes_, value, key.data());
  }
  nb::handle* target = nullptr;
  for (const auto& [keyword, member] : common_keywords) {
    if (key == keyword) {
      target = &(given_.*member);
      break;
    }
  }
  for (std::size_t i = 0; target == nullptr && i < function_.inputs.size(); ++i) {
    if (key == function_.inputs[i]) {
      inputs.resize(detail::larger(inputs.size(), i + 1));
      target = &inputs[i];
    }
  }
  if (target == nullptr) {
    std::vector<std::string> known = attributes;
    for (const auto& keyword : common_keywords) {
      known.emplace_back(keyword.first);
    }
    refuse_type(name(function_.op), ": unknown keyword ", excerpt(key), "; the keywords are ",
                comma_list(known));
  }
  if (target->is_valid()) {
    refuse_type(name(function_.op), ": ", key, " is given twice");
  }
  *target = unless_none(value);
}

void Call::read_inputs(const Handles& inputs) {
  const char* subject = name(function_.op);
  if (const Status count =
          detail::check_count(subject, "inputs", function_.input_ports, inputs.size());
      !count) {
    refuse_type(count.message());
  }
  inputs_.reserve(inputs.size());
  for (const nb::handle given : inputs) {
    const Port& port = port_at(function_.input_ports, inputs_.size());
    if (!given || given.is_none()) {
      if (!port.is(Port::optional)) {
        refuse_type(subject, ": ", port.role, " cannot be left out");
      }
      inputs_.emplace_back();
      continue;
    }
    Operand& input =
        inputs_.emplace_back(function_.is_quantize ? reals_from(given) : input_from(given));
    if (is_float(input.view.dtype) && !contains(port.types.set, input.view.dtype) &&
        contains(port.types.set, DType::float32) && input.view.quant.empty()) {
      input = as_float32(input);
    }
  }
}

void Call::describe_codes() {
  AnyView& codes = inputs_[0].view;
  if (codes.quant != QuantParams()) {
    refuse_type(
        "dequantize: the codes are a Tensor with a scale, so leave out scale= and zero_point=");
  }
  Description moved;
  for (const auto member :
       {&Description::scale, &Description::zero_point, &Description::axis, &Description::block}) {
    std::swap(moved.*member, given_.*member);
  }
  codes_ = moved.applied_to(codes.info());
  codes.quant = codes_.info().quant;
}

void Call::read_outputs(Operand (*read)(nb::handle)) {
  if (!given_.out) {
    return;
  }
  const bool is_list = is_list_of_tensors(given_.out);
  for (std::size_t i = 0; i < (is_list ? nb::len(given_.out) : 1); ++i) {
    const nb::object& out =
        destinations_.emplace_back(is_list ? given_.out[i] : nb::borrow(given_.out));
    const AnyView& view = outputs_.emplace_back(read(out)).view;
    if (given_.has_quantization() && view.quant != QuantParams()) {
      refuse_type(name(function_.op), ": the output is a Tensor with a scale or zero point of",
                  " its own, so leave out those keywords, or give its codes alone");
    }
  }
}

Tensor Call::requested(std::size_t output) const {
  TensorInfo info = outputs_.empty() ? TensorInfo{} : outputs_[output].view.info();
  if (outputs_.empty() && function_.is_quantize) {
    info.shape = inputs_[0].view.shape;
    info.layout = inputs_[0].view.layout;
  } else if (outputs_.empty()) {
    info.shape = {1, 1};  // so that a list of scales must name its axis
  }
  if (given_.dtype) {
    info.dtype = dtype_from(given_.dtype);
  }
  const DType held = outputs_.empty() ? info.dtype : outputs_[output].view.dtype;
  if (held != info.dtype && held != storage_of(info.dtype)) {
    refuse_type(name(function_.op), ": dtype is ", name(info.dtype), ", and out is ", name(held));
  }
  return given_.applied_to(info);
}

Case Call::described(const EngineChoice& engine) const {
  Case call{function_.op, {}, {}, engine.engine_or()};
  if (!function_.attributes.empty()) {
    within(name(call.op), [&] { read_attributes('{' + attributes_ + '}', call.op, call.lists); });
  }
  for (const Operand& input : inputs_) {
    call.inputs.emplace_back(input.view.info());
  }
  const std::vector<AnyConstView> views = views_of(call.inputs);
  const std::vector<Shape> shapes =
      outputs_.empty() ? require(infer_shapes(call.op, views)) : std::vector<Shape>();
  const std::size_t count = detail::larger(shapes.size(), outputs_.size());
  require(check_arity(call.op, inputs_.size(), count));
  for (std::size_t i = 0; i < count; ++i) {
    const Port& port = port_at(function_.output_ports, i);
    const TensorInfo* like = model_for(port, call.inputs);
    const Tensor wanted = requested(i);
    TensorInfo info = wanted.info();
    if (outputs_.empty()) {
      const Layout own = layout_or(call.inputs[0].info().layout, Layout::nhwc);
      const bool is_moved = detail::may_change_layout(call.op) && info.layout != Layout::any;
      info.shape = is_moved ? require(move_list(shapes[i], own, info.layout)) : shapes[i];
      const bool is_like = like != nullptr && !function_.is_quantize;
      info.dtype = given_.dtype ? info.dtype : is_like ? like->dtype : first_type(port);
    }
    call.outputs.emplace_back(info);
    call.outputs.back() = Tensor(detail::output_info(call, i));
  }
  for (std::size_t i = 0; i < count && !given_.has_quantization(); ++i) {
    const Port& port = port_at(function_.output_ports, i);
    const TensorInfo* like = model_for(port, call.inputs);
    TensorInfo info = call.outputs[i].info();
    if (info.quant == QuantParams() && like != nullptr && like->quant != QuantParams() &&
        like->dtype == info.dtype && keeps_scale(function_, call, port)) {
      if (like->quant.is_per_channel()) {
        refuse(name(call.op), ": the input has a scale for each channel, so give the output's",
               " scale= and zero_point=, or a Tensor as out=");
      }
      info.quant = like->quant;
      call.outputs[i] = Tensor(info);
    }
  }
  return call;
}

AnyPlan Call::plan_of(const Case& call) {
  std::vector<AnyConstView> inputs = views_of(call.inputs);
  std::int64_t constant_bytes = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (port_at(function_.input_ports, i).is(Port::constant)) {
      inputs[i] = inputs_[i].dense_input();
      constant_bytes += bytes_of(inputs[i]);
    }
  }
  const std::vector<AnyView> outputs = described_outputs(call);
  const LongCall unlocked(constant_bytes);
  Options options{call.engine};
  options.borrow_weights = true;
  return require(AnyPlan::create(call.op, inputs, outputs, options));
}

std::shared_ptr<const Call::Planned> Call::planned() {
  // Planning takes longer than a small call, so the plans of recent calls are kept.
  constexpr std::size_t most_plans = 512;
  static auto& recent = *new std::unordered_map<std::string_view, std::shared_ptr<const Planned>>;

  const EngineChoice engine(given_.engine, given_.rounding);
  PlanKey key;
  const std::size_t head[] = {reinterpret_cast<std::uintptr_t>(&function_), inputs_.size(),
                              outputs_.size(),
                              (given_.dtype ? 2U : 0U) + (given_.has_quantization() ? 1U : 0U)};
  key.add(head, std::size(head));
  key.add(attributes_);
  engine.add_to(key);
  for (const Operand& input : inputs_) {
    key.add(input.view.info());
  }
  for (std::size_t i = 0; i < detail::larger<std::size_t>(outputs_.size(), 1); ++i) {
    key.add(requested(i).info());
  }
  if (const auto found = recent.find(key.text()); found != recent.end()) {
    return found->second;
  }

  const auto made =
      std::make_shared<Planned>(Planned{described(engine), {}, std::string(key.text())});
  made->plan = plan_of(made->call);
  made->outputs = described_outputs(made->call);
  // The elements of a constant, or an engine's file, may have changed by the next call.
  const Ports ports = function_.input_ports;
  const auto is_constant = [](const Port& port) { return port.is(Port::constant); };
  if (std::none_of(ports.begin(), ports.end(), is_constant) && !engine.is_file() &&
      !made->key.empty()) {
    if (recent.size() >= most_plans) {
      recent.clear();
    }
    recent.emplace(made->key, made);
  }
  return made;
}

void Call::compute(const Planned& chosen) {
  Threads workers(given_.threads);
  const LongCall unlocked(chosen.plan.cost());
  std::pmr::vector<AnyConstView> inputs(&memory_);
  std::pmr::vector<AnyView> outputs(chosen.outputs.begin(), chosen.outputs.end(), &memory_);
  inputs.reserve(inputs_.size());
  for (Operand& input : inputs_) {
    inputs.emplace_back(input.dense_input());
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].data = outputs_[i].dense_output();
  }
  require(run_plan(chosen.plan, workers.executor(), Inputs(inputs), Outputs(outputs)));
  for (Operand& output : outputs_) {
    output.store();
  }
}

nb::object Call::run() {
  read_outputs(output_from);
  const std::shared_ptr<const Planned> chosen = planned();
  const std::vector<Tensor>& descriptions = chosen->call.outputs;
  outputs_.reserve(descriptions.size());
  for (std::size_t i = 0; i < descriptions.size(); ++i) {
    if (destinations_.empty()) {
      outputs_.push_back(new_operand(descriptions[i].info()));
    }
    outputs_[i].view.dtype = descriptions[i].info().dtype;
  }
  // The plan checks those that it writes itself.
  if (!std::all_of(outputs_.begin(), outputs_.end(), std::mem_fn(&Operand::is_dense))) {
    refuse_shared_elements(outputs_);
  }
  compute(*chosen);
  const auto result = [&](std::size_t i) {
    const bool is_whole =
        !destinations_.empty() && outputs_[i].view.quant == descriptions[i].info().quant;
    return is_whole ? destinations_[i] : result_of(outputs_[i].array(), descriptions[i]);
  };
  if (function_.output_ports.size() == 1 && !function_.output_ports[0].is(Port::variadic)) {
    return result(0);
  }
  nb::list results;
  for (std::size_t i = 0; i < descriptions.size(); ++i) {
    results.append(result(i));
  }
  return nb::tuple(results);
}

Case Call::as_case() {
  read_outputs(input_from);
  Case call = described(EngineChoice(given_.engine, given_.rounding));
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    call.inputs[i] = inputs_[i].as_tensor();
  }
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    outputs_[i].view.dtype = call.outputs[i].info().dtype;
    call.outputs[i] = outputs_[i].as_tensor().described_as(call.outputs[i].info());
  }
  return call;
}

}  // namespace qnpu::python
