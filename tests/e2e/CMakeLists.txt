if(NOT SAFEGATE_BLACK_BOX_FOLDER)
  # The main() of every program that tests the binary from outside.
  add_library(black_box_main OBJECT main.cpp)
  target_link_libraries(black_box_main PUBLIC test_support)
  target_compile_definitions(black_box_main PRIVATE GATEWAY_PATH="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/safegate"
    SHIM_PATH="$<TARGET_FILE:fault_shim>" SOURCE_PATH="${PROJECT_SOURCE_DIR}")
endif()
black_box_program(e2e_tests)

# Most of these tests wait rather than compute, so they are split into parts that ctest runs at once. Further
# arguments are variables for their environment.
function(e2e_parts name parts filter cost)
  foreach(part RANGE 1 ${parts})
    math(EXPR index "${part} - 1")
    black_box_test(${name}-${part} e2e_tests ${filter} COST ${cost})
    set_property(TEST ${name}-${part} APPEND PROPERTY ENVIRONMENT GTEST_TOTAL_SHARDS=${parts} GTEST_SHARD_INDEX=${index}
      ${ARGN})
    set_property(TEST ${name}-${part} PROPERTY LABELS ${name})
  endforeach()
endfunction()

# `make check` runs these suites, which follow a message from intake to its end.
set(core_suites Submitting IntakeHttp Delivering Retries Callback Crash Commit Shutdown Route Connector Failure Ordered
  Dedup Reload ErrorQueue ApiReprocess StoredFormat)
list(TRANSFORM core_suites APPEND .*)
list(JOIN core_suites : core)
e2e_parts(e2e-core 4 ${core} 40)

# These suites vary what is parsed or printed, and make threads meet in no way that the others do not.
set(left_out "")
if(SAFEGATE_SANITIZE STREQUAL "thread")
  foreach(suite AddressLists AdminToken AllowedPeers ApiDescription ApiMessage ApiSummaries BodyContent BodyHeaders
      Check Cli CommandLine Connector ConsoleFiles ControlHeaders Damage DestinationHeaders EgressProxy ExactActions
      Example FieldCase FlowHeaders Hl7Acks Hl7Filter Hl7OverHttp HostileSender HttpDialect HttpOutput HttpTracking
      Install Loop MessageLookup Migration PassHeaders PythonHl7 Rights Schemes/ProviderScheme ScriptCheck ScriptSecrets
      ScriptTables Secrets Seeds/SelectionModel SenderCredentials SenderRights SenderTargets Settings Signing SoapOutput
      Steps Tokens Tracking Try VerifiedInput Verify)
    string(APPEND left_out :${suite}.*)
  endforeach()
endif()
# Under a sanitizer, these suites skip some of their tests or their checks of memory.
set(limits FieldCase.*:HostileSender.*:HostileTarget.*:Install.*:NoDescriptors.*:Running.*)
e2e_parts(e2e-limits 2 ${limits}-${left_out} 100)
e2e_parts(e2e 8 -${core}:${limits}${left_out} 100)

# The same tests again, with each gateway as a cluster of one node. Each part starts a RabbitMQ of its own.
if(NOT SAFEGATE_SANITIZE)
  e2e_parts(e2e-cluster 4 * 200 E2E_CLUSTER=1)
  # Four brokers leave too little of the cores for a browser beside them.
  set_tests_properties(e2e-cluster-1 e2e-cluster-2 e2e-cluster-3 e2e-cluster-4 PROPERTIES PROCESSORS 2)
endif()
