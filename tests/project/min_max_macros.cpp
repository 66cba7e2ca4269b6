// <windows.h> and many vendors' headers define min and max. qnpu must compile after them and leave
// them in place.

// The standard library comes first, because libstdc++ would remove the macros and so hide a fault.
// The libraries that interop/ adapts are the user's to include.
#if __has_include(<bits/stdc++.h>)
#include <bits/stdc++.h>
#endif
#include <gtest/gtest.h>
#include <Eigen/Core>
#include <unsupported/Eigen/CXX11/Tensor>

#undef min
#undef max
#define min(left, right) min_is_a_macro_here
#define max(left, right) max_is_a_macro_here

#include "all_headers.inc"

#if !defined(min) || !defined(max)
#error "a qnpu header removed the user's min or max macro"
#endif
