// The diagnoser and its estimators.
#include "qnpu/check/diagnose_body.hpp"
