// Everything needed to run compiled pipelines. It holds nothing of the compiler.
#pragma once

#include <bromide/buffer.h>
#include <bromide/copy_device.h>
#include <bromide/device.h>
#include <bromide/dlpack.h>
#include <bromide/error.h>
#include <bromide/event.h>
#include <bromide/frame_stream.h>
#include <bromide/memory.h>
#include <bromide/phones.h>
#include <bromide/program.h>
#include <bromide/trace.h>
#include <bromide/type.h>
