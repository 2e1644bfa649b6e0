#include "dist/communicator.hpp"

#include <algorithm>
#include <array>

#include "ir/support.hpp"

namespace kiln::detail::collective {
namespace {

/// Calls `send(offset, bytes)` for pieces that MPI's `int` can count.
template <class Function>
void in_pieces(std::int64_t bytes, Function send) {
  constexpr std::int64_t piece = 1 << 30;
  for (std::int64_t offset = 0; offset < bytes; offset += piece) {
    send(offset, static_cast<int>(std::min(piece, bytes - offset)));
  }
}

MPI_Datatype summed_as(DType dtype) {
  if (is_float(dtype)) return dtype == DType::f32 ? MPI_FLOAT : MPI_DOUBLE;
  return size_of(dtype) == 4 ? MPI_UINT32_T : MPI_UINT64_T;  // whose overflow is defined
}

}  // namespace

void check_mpi(int result, const char* call) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(result, text.data(), &length);
  fail<DeviceError>("{} failed with MPI error {}: {}", call, result, text.data());
}

bool mpi_is_running() {
  int started = 0, ended = 0;
  return MPI_Initialized(&started) == MPI_SUCCESS && started != 0 &&
         MPI_Finalized(&ended) == MPI_SUCCESS && ended == 0;
}

Communicator::Communicator(MPI_Comm parent, Ranks ranks) {
  if (ranks == Ranks::all) {
    KILN_MPI(MPI_Comm_dup, parent, &comm_);
  } else {
    KILN_MPI(MPI_Comm_split_type, parent, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm_);
  }
  KILN_MPI(MPI_Comm_set_errhandler, comm_, MPI_ERRORS_RETURN);
  KILN_MPI(MPI_Comm_rank, comm_, &rank_);
  KILN_MPI(MPI_Comm_size, comm_, &size_);
}

Communicator::~Communicator() {
  if (mpi_is_running()) MPI_Comm_free(&comm_);
}

void Communicator::gather_bytes(const void* mine, void* all, int bytes) const {
  if (!mpi_is_running()) fail<ValueError>("a collective was called after MPI_Finalize");
  KILN_MPI(MPI_Allgather, mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, comm_);
}

void Communicator::exchange(std::span<const Send> sends, std::span<const Receive> receives) {
  std::vector<MPI_Request> requests;
  for (const Receive& message : receives) {
    in_pieces(message.bytes, [&](std::int64_t offset, int bytes) {
      KILN_MPI(MPI_Irecv, message.data + offset, bytes, MPI_BYTE, message.peer, 0, comm_,
               &requests.emplace_back());
    });
  }
  for (const Send& message : sends) {
    in_pieces(message.bytes, [&](std::int64_t offset, int bytes) {
      KILN_MPI(MPI_Isend, message.data + offset, bytes, MPI_BYTE, message.peer, 0, comm_,
               &requests.emplace_back());
    });
  }
  KILN_MPI(MPI_Waitall, static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
}

void Communicator::broadcast(const std::byte* from, std::byte* to, std::int64_t bytes, int root) {
  if (rank_ == root) std::copy_n(from, bytes, to);
  in_pieces(bytes, [&](std::int64_t offset, int piece) {
    KILN_MPI(MPI_Bcast, to + offset, piece, MPI_BYTE, root, comm_);
  });
}

void Communicator::sum(const std::byte* from, std::byte* to, std::int64_t count, DType dtype) {
  in_pieces(count * size_of(dtype), [&](std::int64_t offset, int bytes) {
    KILN_MPI(MPI_Allreduce, from + offset, to + offset, bytes / size_of(dtype), summed_as(dtype),
             MPI_SUM, comm_);
  });
}

}  // namespace kiln::detail::collective
