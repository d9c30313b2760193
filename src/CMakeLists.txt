# One folder a stage. Each may use only the libraries that its own CMakeLists.txt names.
foreach(folder common capture metrics cupti analysis report launch replay inject survey trial cli)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
