halocline_unit_test(runtime_test
  SOURCES DepthTest.cpp FloatExprTest.cpp GeometryTest.cpp ScheduleTest.cpp
  DEPENDS HaloclineRuntime
)
target_include_directories(runtime_test PRIVATE ..)
