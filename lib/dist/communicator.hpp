#pragma once

#include <mpi.h>

#include <type_traits>
#include <vector>

#include "dist/transport.hpp"

namespace kiln::detail::collective {

/// Throws a `DeviceError` that names the call, unless it succeeded.
void check_mpi(int result, const char* call);

/// Whether MPI has been started, and not yet ended.
bool mpi_is_running();

/// An MPI communicator of Kiln's own. It moves host memory.
class Communicator final : public Transport {
 public:
  enum class Ranks : std::uint8_t { all, on_this_host };

  explicit Communicator(MPI_Comm parent, Ranks ranks = Ranks::all);
  ~Communicator() override;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  /// Every rank's value.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  [[nodiscard]] std::vector<T> gather(const T& mine) const {
    std::vector<T> all(size_);
    gather_bytes(&mine, all.data(), sizeof(T));
    return all;
  }

  void exchange(std::span<const Send> sends, std::span<const Receive> receives) override;
  void broadcast(const std::byte* from, std::byte* to, std::int64_t bytes, int root) override;
  void sum(const std::byte* from, std::byte* to, std::int64_t count, DType dtype) override;

 private:
  void gather_bytes(const void* mine, void* all, int bytes) const;

  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0, size_ = 0;
};

}  // namespace kiln::detail::collective

/// Calls a function of MPI and checks its result.
#define KILN_MPI(function, ...) \
  ::kiln::detail::collective::check_mpi(function(__VA_ARGS__), #function)
