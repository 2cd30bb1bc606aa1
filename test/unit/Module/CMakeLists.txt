halocline_unit_test(module_test SOURCES FormatTest.cpp DEPENDS TestSupport)
