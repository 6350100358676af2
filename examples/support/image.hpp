#pragma once

#include <string>
#include <vector>

namespace example {

/// Writes a square PNG from rows of pixels, each of one byte (grey) or three (red, green and blue).
void write_png(const std::string& path, const std::vector<unsigned char>& pixels, int side, int channels);

/// Fails if a map of so many residues is too large to write.
void require_drawable(const std::string& path, int residues);

/// Draws a square matrix of shades of grey. A small one is enlarged by a whole factor, to at most 512 pixels a side.
void write_contact_png(const std::string& path, const std::vector<unsigned char>& shades, int residues);

}  // namespace example
