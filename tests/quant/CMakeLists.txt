qnpu_add_tests(quant multiplier_test.cpp narrow_test.cpp range_test.cpp recorded_test.cpp
               rounding_test.cpp)

# It sets a flag before the headers, so it is a unit of its own.
target_sources(quant_tests PRIVATE single_rounding_build.cpp)
set_source_files_properties(single_rounding_build.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
