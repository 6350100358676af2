#include "support/image.hpp"

#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb_image_write.h>

#include <algorithm>

#include "support/text.hpp"

namespace example {

void write_png(const std::string& path, const std::vector<unsigned char>& pixels, int side, int channels) {
  // stb's own file writer ignores a failed write.
  std::string png;
  const auto append = [](void* to, void* bytes, int size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(bytes), size);
  };
  if (stbi_write_png_to_func(append, &png, side, side, channels, pixels.data(), side * channels) == 0)
    throw std::bad_alloc();
  write_file(path, png);
}

void require_drawable(const std::string& path, int residues) {
  if (residues > 30000) fail(path, "too many residues to draw");  // stb counts bytes in an int
}

void write_contact_png(const std::string& path, const std::vector<unsigned char>& shades, int residues) {
  require_drawable(path, residues);
  const std::size_t zoom = std::max(512 / residues, 1);
  const std::size_t side = residues * zoom;
  std::vector<unsigned char> pixels(side * side);
  for (std::size_t y = 0; y < side; ++y) {
    for (std::size_t x = 0; x < side; ++x) pixels[y * side + x] = shades[y / zoom * residues + x / zoom];
  }
  write_png(path, pixels, static_cast<int>(side), 1);
}

}  // namespace example
