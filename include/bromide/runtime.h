// Everything needed to run compiled pipelines. It holds nothing of the compiler.
#pragma once

#include <bromide/buffer.h>
#include <bromide/device.h>
#include <bromide/dlpack.h>
#include <bromide/error.h>
#include <bromide/event.h>
#include <bromide/program.h>
#include <bromide/type.h>
