# The outputs that are not HTTP, against real servers.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(peers_tests ${sources})
target_link_libraries(peers_tests PRIVATE black_box_main)
add_dependencies(peers_tests safegate)

# A suite starts its heavy server once, so each is one test here.
foreach(suite Amqp Database Email Ftp Reports Sftp)
  string(TOLOWER ${suite} name)
  add_test(NAME peers-${name} COMMAND peers_tests --gtest_brief=1 --gtest_filter=${suite}*)
  set_tests_properties(peers-${name} PROPERTIES LABELS e2e TIMEOUT 900)
endforeach()
