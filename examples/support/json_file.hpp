#pragma once

#include <cerrno>
#include <cstring>
#include <fstream>
#include <kiln/error.hpp>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>

namespace example {

/// Gives what `interpret` makes of a JSON file. Any failure becomes an `IoError` with the path.
template <class Interpret>
auto read_json(const std::string& path, Interpret interpret) {
  try {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw std::runtime_error(std::strerror(errno));
    return interpret(nlohmann::json::parse(file));
  } catch (const std::exception& error) {
    throw kiln::IoError("cannot read " + path + ": " + error.what());
  }
}

/// Throws unless the object has this value for the key, or null, or nothing.
inline void require_setting(const nlohmann::json& object, const std::string& key,
                            const nlohmann::json& supported) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null() || *found == supported) return;
  throw std::runtime_error(key + " is " + found->dump() + ", but only " + supported.dump() +
                           " is supported");
}

}  // namespace example
