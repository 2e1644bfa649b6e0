// The convolutional network with each batch split among the ranks, which all hold the same weights.

#include "train.hpp"

#include <algorithm>
#include <cstdio>
#include <kiln/dist.hpp>

#include "support/arguments.hpp"
#include "support/images.hpp"

namespace kl = kiln;
using example::Weights;

int main(int argc, char** argv) try {
  constexpr std::int64_t batch = 100;
  const kl::dist::Group world = kl::dist::world();
  std::int64_t epochs = 3, images = 60'000, seed = 1;
  double rate = 0.004;
  std::string data = example::fashion_mnist_folder;
  example::parse_arguments(argc, argv, "Trains a small convolutional network on Fashion-MNIST.",
                           {{"--data", &data, "The folder with the four .gz files"},
                            {"--epochs", &epochs, "Passes over the images"},
                            {"--images", &images, "The most to train on, and to test on", batch},
                            {"--rate", &rate, "The first learning rate, which falls to 0", 0},
                            {"--seed", &seed, "Of the random numbers", 0}});
  if (world.size() > batch) throw kl::ValueError("there are more ranks than images in a batch");
  const auto train = example::read_images(data + "/train");
  const auto test = example::read_images(data + "/t10k");
  kl::eval(train.pixels, test.pixels);
  const std::int64_t batches = std::min(images, train.labels.size()) / batch;
  const std::int64_t test_batches = std::min(images, test.labels.size()) / batch;
  const kl::Tensor mine = world.shard(kl::arange<std::int64_t>(batch));
  const double share = double(mine.size()) / batch;

  kl::Philox rng{seed};
  Weights weights = example::initial_network(rng);
  kl::optim::Adam adam{weights};
  for (std::int64_t epoch = 0; epoch < epochs; ++epoch) {
    const kl::Tensor order = rng.permutation(batches * batch);
    example::Floats losses = kl::zeros<float>({});
    for (std::int64_t i = 0; i < batches; ++i) {
      const kl::Tensor chosen = order(mine + i * batch);
      kl::eval(order, chosen, losses);
      const auto my_loss = [&](const Weights& w) {
        const example::Floats logits = example::classify(w, train.pixels(chosen));
        return share * kl::nn::cross_entropy(logits, train.labels(chosen));
      };
      auto [loss, gradients] = world.all_reduce(kl::value_and_grad(my_loss)(weights));
      const double done = double(epoch * batches + i) / double(epochs * batches);
      adam.set_rate(rate * (1 - done));
      adam.step(weights, std::move(std::get<0>(gradients)), loss);
      losses += loss;
    }

    std::int64_t right = 0;
    for (std::int64_t i = 0; i < test_batches; ++i) {
      const auto logits = example::classify(weights, test.pixels(mine + i * batch));
      right +=
          world.all_reduce(kl::sum(kl::argmax(logits, 1) == test.labels(mine + i * batch))).item();
    }
    if (world.rank() != 0) continue;
    std::printf("Epoch %ld: loss %.3f, %.2f%% right\n", epoch + 1, losses.item() / double(batches),
                100.0 * double(right) / double(test_batches * batch));
    std::fflush(stdout);
  }
} catch (const std::exception& error) {
  return example::report(error);
}
