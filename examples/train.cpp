// Trains a small convolutional network on Fashion-MNIST (Zalando Research, MIT licence).

#include "train.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <numeric>
#include <string>
#include <vector>

#include "support/arguments.hpp"
#include "support/images.hpp"
#include "support/picture.hpp"
#include "support/progress.hpp"

namespace kl = kiln;

namespace {

constexpr std::int64_t batch = 100;

kl::Slice batch_rows(std::int64_t number) {
  return kl::slice(number * batch, (number + 1) * batch);
}

double percent_right(const example::Weights& weights, const example::Images& test,
                     std::int64_t batches) {
  std::int64_t right = 0;
  for (std::int64_t i = 0; i < batches; ++i) {
    const auto logits = example::classify(weights, test.pixels(batch_rows(i)));
    right += kl::sum(kl::argmax(logits, 1) == test.labels(batch_rows(i))).item();
  }
  return 100.0 * double(right) / double(batches * batch);
}

void save_weights(const std::string& folder, const example::Weights& weights) {
  for (std::size_t i = 0; i < weights.size(); ++i) {
    kl::save_npy(folder + (i % 2 == 0 ? "/weight" : "/bias") + std::to_string(i / 2) + ".npy",
                 weights[i]);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  std::int64_t epochs = 3, images = 60'000, seed = 1;
  double rate = 0.004;
  std::string data = example::fashion_mnist_folder, folder = "weights", picture = "train.png";
  example::parse_arguments(argc, argv, "Trains a small convolutional network on Fashion-MNIST.",
                           {{"--data", &data, "The folder with the four .gz files"},
                            {"--epochs", &epochs, "Passes over the images"},
                            {"--images", &images, "The most to train on, and to test on", batch},
                            {"--rate", &rate, "The first learning rate, which falls to 0", 0},
                            {"--seed", &seed, "Of the random numbers", 0},
                            {"--weights", &folder, "A folder for .npy files"},
                            {"--picture", &picture, "A .png or .svg file"}});
  std::filesystem::create_directories(folder);
  const auto train = example::read_images(data + "/train");
  const auto test = example::read_images(data + "/t10k");
  kl::eval(train.pixels, test.pixels);
  const std::int64_t batches = std::min(images, train.labels.size()) / batch;

  kl::Philox rng{seed};
  example::Weights weights = example::initial_network(rng);
  kl::optim::Adam adam{weights};
  std::vector<double> times, losses;
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t epoch = 0; epoch < epochs; ++epoch) {
    const kl::Stats before = kl::stats();
    std::vector<example::Floats> pending;  // read at the end, so that no step waits for the device
    for (const auto order = rng.permutation(batches * batch); std::ssize(pending) < batches;) {
      const kl::Tensor chosen = order(batch_rows(std::ssize(pending)));
      kl::eval(order, chosen);
      times.push_back(double(times.size()) / double(batches));
      adam.set_rate(rate * (1 - times.back() / double(epochs)));
      pending.push_back(example::learn(weights, adam, train.pixels(chosen), train.labels(chosen)));
      example::show_progress(std::ssize(pending), batches);
    }
    for (const auto& loss : std::exchange(pending, {})) losses.push_back(loss.item());

    const double right = percent_right(weights, test, std::min(images, test.labels.size()) / batch);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    const kl::Stats after = kl::stats();
    std::printf("Epoch %ld: %.1f s, loss %.3f, %.2f%% right, %ld new kernels, %+ld bytes\n",
                epoch + 1, time.count(),
                std::reduce(losses.end() - batches, losses.end()) / double(batches), right,
                after.kernels_compiled + after.disk_cache_hits - before.kernels_compiled -
                    before.disk_cache_hits,
                after.live_bytes - before.live_bytes);
    std::fflush(stdout);
  }
  save_weights(folder, weights);
  example::save_curve(picture, times, losses, {"Training loss", "epoch", "cross-entropy"});
} catch (const std::exception& error) {
  return example::report(error);
}
