# The build tree has the layout of an installation: bin/kanalyze finds ../lib/kanalyze in both.
set(KANALYZE_PRIVATE_DIR lib/kanalyze)

add_library(kanalyze_settings INTERFACE)
target_include_directories(kanalyze_settings INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_options(kanalyze_settings INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
# GCC 12 warns falsely about std::string when it optimises (GCC bug 105329).
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  target_compile_options(kanalyze_settings INTERFACE
    $<$<CONFIG:Release,RelWithDebInfo,MinSizeRel>:-Wno-restrict>)
endif()
target_link_libraries(kanalyze_settings INTERFACE fmt::fmt-header-only Threads::Threads)
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC takes each source of a joined file for a header.
  target_compile_options(kanalyze_settings INTERFACE -Wno-subobject-linkage)
endif()

# kanalyze_library(NAME LIBRARY...): the static library kanalyze_NAME from the current folder.
function(kanalyze_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.hpp)
  add_library(kanalyze_${name} STATIC ${sources})
  set_target_properties(kanalyze_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(kanalyze_${name} PUBLIC kanalyze_settings ${ARGN})
endfunction()

# kanalyze_injected_library(TARGET EXPORTS SOURCE...): a library for the profiled program. It
# brings its own C++ runtime and shows only the symbols in the version script EXPORTS.
function(kanalyze_injected_library target exports)
  add_library(${target} MODULE ${ARGN})
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${KANALYZE_PRIVATE_DIR}
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${exports})
  target_link_libraries(${target} PRIVATE kanalyze_settings ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE -static-libstdc++ LINKER:-z,nodelete LINKER:-z,defs
    LINKER:--as-needed LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${exports})
  install(TARGETS ${target} DESTINATION ${KANALYZE_PRIVATE_DIR})
endfunction()

# kanalyze_embed(TARGET FUNCTION FOLDER): compiles every file under FOLDER into TARGET, as
#   std::span<const kanalyze::EmbeddedFile> kanalyze::FUNCTION();
function(kanalyze_embed target function folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*)
  set(entries "")
  foreach(name IN LISTS files)
    file(READ ${folder}/${name} text)
    string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"sv},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name})
  endforeach()
  configure_file(${PROJECT_SOURCE_DIR}/cmake/embedded.cpp.in ${function}.cpp @ONLY)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
endfunction()
