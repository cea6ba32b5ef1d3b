#pragma once

#include <string>
#include <vector>

// With the variable E2E_CLUSTER set, each Gateway is the one node of a cluster, on a RabbitMQ that the test program
// starts. Call all of this on the test's own thread.
namespace safegate::test {

bool in_cluster_mode();

// A section of tests/e2e/cluster_exceptions.txt, which names the tests that are left out in that mode.
struct ClusterException {
  std::string name;
  std::vector<std::string> patterns;
};
std::vector<ClusterException> cluster_exceptions();

// Call this before the tests run. In cluster mode, it adds the exceptions to GoogleTest's filter.
void prepare_cluster_mode();

// A cluster with nothing in it. Declaring a quorum queue costs more than most tests, so the next ScratchCluster takes
// over the queues of one that has been destroyed.
class ScratchCluster {
 public:
  ScratchCluster();
  ScratchCluster(const ScratchCluster&) = delete;
  ~ScratchCluster();

  // The [cluster] table of its node.
  std::string table() const;
  // Returns how many shards read the work queues, which they do once their node is ready.
  size_t readers() const;
  // Returns when the broker has noticed that the node has gone, and has taken back what the node held.
  void await_no_readers() const;

 private:
  std::string name_;
};

}  // namespace safegate::test
