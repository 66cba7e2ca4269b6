// What is slow to compile is declared in NAME.hpp and defined in NAME_body.hpp. Header-only, the
// first includes the second. qnpu::dispatch holds the definitions already compiled.
#pragma once

#if defined(QNPU_DISPATCH) && !defined(QNPU_NO_SIMD)
#define QNPU_LINKED_OPERATORS 1
#endif

// The checker needs Eigen, so qnpu::dispatch may come without it.
#if defined(QNPU_LINKED_OPERATORS) && defined(QNPU_DISPATCH_CHECKER)
#define QNPU_LINKED_CHECKER 1
#define QNPU_CHECKER_API
#else
#define QNPU_CHECKER_API inline
#endif
