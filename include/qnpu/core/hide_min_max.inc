// Goes before a library that calls `min` and `max` unguarded, and restore_min_max.inc after it.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max
