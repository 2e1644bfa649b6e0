#include "runtime/cuda/kernel.hpp"

#include <array>
#include <mutex>
#include <utility>

#include "ir/support.hpp"

namespace kiln::detail::runtime::cuda {
namespace {

class CudaExecutable final : public Executable {
 public:
  CudaExecutable(std::shared_ptr<Session> session, const EntryPoint& entry,
                 const std::string& binary)
      : session_(std::move(session)),
        group_size_(static_cast<unsigned>(entry.group_size)),
        shared_bytes_(static_cast<unsigned>(entry.shared_bytes)),
        argument_count_(entry.argument_bytes.size()) {
    if (argument_count_ > max_arguments) {
      fail<DeviceError>("{} has more than {} arguments", entry.name, max_arguments);
    }
    const ContextScope scope(session_->context());
    CUlibrary library = nullptr;
    KILN_CU(cuLibraryLoadData, &library, binary.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    library_ = own(session_->context(), library, api().cuLibraryUnload);
    const CUresult result = api().cuLibraryGetKernel(&kernel_, library, entry.name.c_str());
    if (result == CUDA_ERROR_NOT_FOUND) {
      fail<DeviceError>("the CUDA C has no extern \"C\" __global__ function {}", entry.name);
    }
    api().check(result, "cuLibraryGetKernel");
    // Now, so that the first launch cannot fail to load it.
    KILN_CU(cuKernelGetFunction, &function_, kernel_);
    if (shared_bytes_ > 0) {
      KILN_CU(cuFuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
              entry.shared_bytes);
    }
  }

  ~CudaExecutable() override {
    release_in(session_->context(), [&] { api().cuStreamSynchronize(session_->stream()); });
  }

  void launch(std::int64_t groups, std::span<const std::uint64_t> arguments,
              double /*work_ns*/) const override {
    if (arguments.size() != argument_count_) fail("a kernel got the wrong number of arguments");
    // The driver reads each argument's own size, which on a little-endian host is its low bytes.
    std::array<const void*, max_arguments> pointers;
    for (std::size_t i = 0; i < arguments.size(); ++i) pointers[i] = &arguments[i];
    session_->context().check();
    // A library's kernel takes its context from the stream, which saves making one current.
    KILN_CU(cuLaunchKernel, reinterpret_cast<CUfunction>(kernel_), static_cast<unsigned>(groups), 1,
            1, group_size_, 1, 1, shared_bytes_, session_->stream(),
            const_cast<void**>(pointers.data()), nullptr);
  }

  [[nodiscard]] CUDA_KERNEL_NODE_PARAMS as_node(std::int64_t groups, void** arguments) const {
    return {.func = function_,
            .gridDimX = static_cast<unsigned>(groups),
            .gridDimY = 1,
            .gridDimZ = 1,
            .blockDimX = group_size_,
            .blockDimY = 1,
            .blockDimZ = 1,
            .sharedMemBytes = shared_bytes_,
            .kernelParams = arguments};
  }

 private:
  static constexpr std::size_t max_arguments = ir::max_argument_bytes / 8;

  std::shared_ptr<Session> session_;
  Owned<CUlibrary> library_;
  CUkernel kernel_ = nullptr;
  CUfunction function_ = nullptr;
  unsigned group_size_, shared_bytes_;
  std::size_t argument_count_;
};

/// The graph is built node by node. Capturing a stream would make the application's own calls to
/// `cudaDeviceSynchronize` fail meanwhile.
class CudaCommandGraph final : public CommandGraph {
 public:
  CudaCommandGraph(std::shared_ptr<Session> session, std::vector<CommandNode> nodes)
      : session_(std::move(session)), nodes_(nodes.size()) {
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      Node& node = nodes_[i];
      node.command = std::move(nodes[i]);
      node.values.resize(node.command.arguments.size());
      for (std::uint64_t& value : node.values) node.pointers.push_back(&value);
      node.description = dynamic_cast<const CudaExecutable&>(*node.command.kernel)
                             .as_node(node.command.groups, node.pointers.data());
    }
  }

  void launch(std::span<const std::uint64_t> arguments) override {
    const ContextScope scope(session_->context());
    const std::scoped_lock guard(mutex_);
    for (Node& node : nodes_) {
      for (std::size_t i = 0; i < node.values.size(); ++i) {
        const std::uint64_t value = arguments[node.command.arguments[i]];
        node.stale |= std::exchange(node.values[i], value) != value;
      }
    }
    if (!runnable_) instantiate();
    for (Node& node : nodes_) {
      // Launches that are queued already keep the arguments that they had.
      if (node.stale)
        KILN_CU(cuGraphExecKernelNodeSetParams, runnable_.get(), node.handle, &node.description);
      node.stale = false;
    }
    KILN_CU(cuGraphLaunch, runnable_.get(), session_->stream());
  }

 private:
  struct Node {
    CommandNode command;
    std::vector<std::uint64_t> values;
    std::vector<void*> pointers;  // to the values
    CUDA_KERNEL_NODE_PARAMS description{};
    CUgraphNode handle = nullptr;
    bool stale = false;  // the graph has other values
  };

  void instantiate() {
    CUgraph graph = nullptr;
    KILN_CU(cuGraphCreate, &graph, 0);
    graph_ = own(session_->context(), graph, api().cuGraphDestroy);
    const CUgraphNode* previous = nullptr;
    for (Node& node : nodes_) {
      KILN_CU(cuGraphAddKernelNode, &node.handle, graph, previous, previous != nullptr ? 1 : 0,
              &node.description);
      node.stale = false;
      previous = &node.handle;
    }
    CUgraphExec runnable = nullptr;
    KILN_CU(cuGraphInstantiateWithFlags, &runnable, graph, 0);
    runnable_ = own(session_->context(), runnable, api().cuGraphExecDestroy);
  }

  std::shared_ptr<Session> session_;
  std::mutex mutex_;
  std::vector<Node> nodes_;
  Owned<CUgraph> graph_;
  Owned<CUgraphExec> runnable_;
};

}  // namespace

std::unique_ptr<Executable> load_module(std::shared_ptr<Session> session, const EntryPoint& entry,
                                        const std::string& binary) {
  return std::make_unique<CudaExecutable>(std::move(session), entry, binary);
}

std::unique_ptr<CommandGraph> make_command_graph(std::shared_ptr<Session> session,
                                                 std::vector<CommandNode> nodes) {
  return std::make_unique<CudaCommandGraph>(std::move(session), std::move(nodes));
}

}  // namespace kiln::detail::runtime::cuda
