# Lays out an installation, which may be moved whole. A wheel holds the same
# tree inside its package.
include(CMakePackageConfigHelpers)
set(package ${CMAKE_CURRENT_LIST_DIR}/Package)
set(data_folder share/halocline)
set(cmake_folder lib/cmake/Halocline)

set(libraries halocline_runtime)
set_target_properties(halocline_runtime PROPERTIES EXPORT_NAME runtime)
if(HALOCLINE_COMPILER)
  list(APPEND libraries halocline)
  install(TARGETS stencil-opt EXPORT Halocline RUNTIME DESTINATION bin)
endif()
install(TARGETS ${libraries} EXPORT Halocline
        LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(FILES lib/CAPI/halocline.h DESTINATION include)
install(DIRECTORY lib/Bindings/Fortran/ DESTINATION ${data_folder}/fortran)
install(DIRECTORY lib/Bindings/Julia/ DESTINATION ${data_folder}/julia
        PATTERN Manifest.toml EXCLUDE)

install(EXPORT Halocline NAMESPACE Halocline:: FILE HaloclineTargets.cmake
        DESTINATION ${cmake_folder})
configure_package_config_file(
  ${package}/HaloclineConfig.cmake.in package/HaloclineConfig.cmake
  INSTALL_DESTINATION ${cmake_folder} PATH_VARS data_folder)
write_basic_package_version_file(package/HaloclineConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${package}/HaloclineStencils.cmake ${package}/write_library.py
              ${PROJECT_BINARY_DIR}/package/HaloclineConfig.cmake
              ${PROJECT_BINARY_DIR}/package/HaloclineConfigVersion.cmake
        DESTINATION ${cmake_folder})
foreach(library IN LISTS libraries)
  configure_file(${package}/halocline.pc.in package/${library}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/package/${library}.pc
          DESTINATION lib/pkgconfig)
endforeach()

# The notices come from the very packages whose code is linked in.
if(HALOCLINE_COMPILER)
  set(HALOCLINE_NOTICES
      LLVM=/usr/share/doc/llvm-22-dev/copyright
      Apache-2.0=/usr/share/common-licenses/Apache-2.0
      zlib=/usr/share/doc/zlib1g-dev/copyright
      zstd=/usr/share/doc/libzstd-dev/copyright
      CACHE STRING "NAME=FILE for the licence of each bundled library")
  foreach(notice IN LISTS HALOCLINE_NOTICES)
    string(REGEX MATCH "^([^=]+)=(.+)$" notice ${notice})
    if(SKBUILD AND NOT EXISTS ${CMAKE_MATCH_2})
      halocline_report_missing("the licence ${CMAKE_MATCH_2} (see HALOCLINE_NOTICES)")
    endif()
    install(FILES ${CMAKE_MATCH_2} DESTINATION ${data_folder}/licenses
            RENAME ${CMAKE_MATCH_1}.txt)
  endforeach()
endif()
