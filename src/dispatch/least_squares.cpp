// The one unit of the checker that compiles Eigen.
#include "qnpu/check/estimate/least_squares_body.hpp"
