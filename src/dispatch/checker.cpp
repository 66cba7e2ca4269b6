// The checker, compiled once for the users of qnpu::dispatch.
#include "qnpu/check/check_case_body.hpp"
#include "qnpu/check/check_model_body.hpp"
#include "qnpu/check/explain_body.hpp"
