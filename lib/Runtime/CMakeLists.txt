halocline_library(HaloclineRuntime
  SOURCES
    Arguments.cpp
    Array.cpp
    Breaks.cpp
    Budget.cpp
    Call.cpp
    CopyArray.cpp
    Depth.cpp
    Files.cpp
    FloatExpr.cpp
    Frame.cpp
    HostMemory.cpp
    Inspector.cpp
    Interior.cpp
    Locals.cpp
    Overlap.cpp
    Plan.cpp
    Platform.cpp
    Program.cpp
    Rehearsal.cpp
    Schedule.cpp
    ScratchLayout.cpp
    Tapes.cpp
    TunedCall.cpp
    Cpu/CopyKernel.cpp
    Cpu/CpuCode.cpp
    Cpu/CpuExecutor.cpp
    Cpu/Partition.cpp
    Cpu/Pool.cpp
    Cpu/Processor.cpp
    Cpu/TileWalk.cpp
    Cpu/Tiling.cpp
    Cpu/Window.cpp
    Cuda/Batches.cpp
    Cuda/Context.cpp
    Cuda/Copy.cpp
    Cuda/CudaCode.cpp
    Cuda/CudaExecutor.cpp
    Cuda/CudaPlatform.cpp
    Cuda/Driver.cpp
    Cuda/OwnKernels.cpp
    Gpu/GpuExecutor.cpp
    Gpu/LaunchShape.cpp
    Gpu/Moves.cpp
    Gpu/QueuedGate.cpp
    Mpi/Communicator.cpp
    Mpi/Decomposition.cpp
    Mpi/Exchanger.cpp
    Mpi/FieldRouter.cpp
    Mpi/Minutes.cpp
    Mpi/Route.cpp
    Mpi/Shares.cpp
    Mpi/TiledLoops.cpp
    OpenCl/Devices.cpp
    OpenCl/Loader.cpp
    OpenCl/Memory.cpp
    OpenCl/OpenClCode.cpp
    OpenCl/OpenClExecutor.cpp
    OpenCl/OpenClPlatform.cpp
    OpenCl/OpenClQueue.cpp
  DEPENDS HaloclineModule Threads::Threads ${CMAKE_DL_LIBS}
)

# The plug-in is all that links MPI. A wheel carries only its source, since
# it must be built with the user's own MPI.
install(FILES Mpi/Plugin.c Mpi/Plugin.h DESTINATION share/halocline/mpi)
if(NOT SKBUILD)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(MPI_C_FOUND)
  add_library(halocline_mpi MODULE Mpi/Plugin.c)
  target_link_libraries(halocline_mpi PRIVATE MPI::MPI_C)
  set_target_properties(halocline_mpi PROPERTIES C_STANDARD 11)
  install(TARGETS halocline_mpi LIBRARY DESTINATION lib)
endif()
