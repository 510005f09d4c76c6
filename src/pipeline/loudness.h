// What the pipeline can tell from loudness alone.
#pragma once

#include <cstddef>
#include <span>

#include "pipeline/sample_stream.h"

namespace harken {

// The middle of the quietest fifth of a second, or of all the samples if they are shorter.
size_t quietest_point(std::span<const float> samples);

// The clip itself, unless it is so faint that the models would miss its speech: then a louder copy.
Clip audible(Clip clip);

}  // namespace harken
