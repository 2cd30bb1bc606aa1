halocline_unit_test(runtime_test
  SOURCES GeometryTest.cpp
  DEPENDS HaloclineRuntime
)
