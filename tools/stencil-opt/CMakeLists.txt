add_executable(stencil-opt Main.cpp)
halocline_use_mlir(stencil-opt)
target_link_libraries(stencil-opt PUBLIC HaloclineCompiler)
