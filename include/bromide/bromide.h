// The whole language, with the runtime and the file formats. Generators are in generator.h.
#pragma once

#include <bromide/array_io.h>
#include <bromide/boundary_conditions.h>
#include <bromide/derivative.h>
#include <bromide/func.h>
#include <bromide/image_io.h>
#include <bromide/pipeline.h>
#include <bromide/reductions.h>
#include <bromide/runtime.h>
#include <bromide/target.h>
