# The outputs that are not HTTP, the balancers and the cluster, against real servers.
black_box_program(integration_tests)

function(integration_suite suite filter)
  string(TOLOWER ${suite} name)
  black_box_test(integration-${name} integration_tests ${filter} LABELS integration ${ARGN})
endfunction()

# A suite starts its heavy server once, so each is one test here. RabbitMQ starts slowly when it has to share the cores.
# ThreadSanitizer could find nothing in the amqp output, which runs on a shard's loop alone. The next three suites use
# only threads that it sees in the others.
if(NOT SAFEGATE_SANITIZE STREQUAL "thread")
  integration_suite(Amqp Amqp* COST 120 PROCESSORS 3)
  foreach(suite Email Reports Trust)
    integration_suite(${suite} ${suite}* COST 30)
  endforeach()
endif()
integration_suite(Database Database* COST 110)
foreach(suite Ftp Sftp)
  integration_suite(${suite} ${suite}* COST 30)
endforeach()

# A node answers 503 when its broker is slow, so the cluster's suites do not share the cores with the rest.
integration_suite(Cluster Cluster.* RUN_SERIAL ON)

# The proof is long, so it runs once, where it also finds errors of memory on the paths that only failures take.
if(SAFEGATE_SANITIZE MATCHES "address")
  integration_suite(ClusterProof ClusterProof.* RUN_SERIAL ON)
endif()

# This adds only balancers to what the sanitizers see in other suites.
if(NOT SAFEGATE_SANITIZE)
  integration_suite(Balancer Balancer* COST 30)
endif()
