#pragma once

#include <array>
#include <memory>

#include "dist/communicator.hpp"
#include "kiln/device.hpp"

namespace kiln::detail::collective {

/// Tells a GPU from all others, on any host. Zero stands for none.
using GpuId = std::array<char, 16>;

/// The UUID of a CUDA device. Throws `DeviceError` if NCCL cannot be loaded.
GpuId identify_for_nccl(const Device& device);

/// NCCL on Kiln's stream. Every rank calls this, each with a GPU of its own.
std::unique_ptr<Transport> connect_nccl(const Communicator& ranks, const Device& device);

}  // namespace kiln::detail::collective
