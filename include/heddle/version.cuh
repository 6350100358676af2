#pragma once

// CMake takes the project's version from the next three.
// NOLINTBEGIN(modernize-macro-to-enum): they are for #if
/// The first number of the version.
#define HEDDLE_VERSION_MAJOR 0
/// The second.
#define HEDDLE_VERSION_MINOR 2
/// The third.
#define HEDDLE_VERSION_PATCH 0
// NOLINTEND(modernize-macro-to-enum)

/// One number that grows with each release: 1.2.3 is 10203.
#define HEDDLE_VERSION (HEDDLE_VERSION_MAJOR * 10000 + HEDDLE_VERSION_MINOR * 100 + HEDDLE_VERSION_PATCH)
