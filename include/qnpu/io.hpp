// Reading models, cases and dumps. Link qnpu::io. Bad input throws `io::BadInput`.
#pragma once

#include "qnpu/io/case_file.hpp"
#include "qnpu/io/dump.hpp"
#include "qnpu/io/dump_pair.hpp"
#include "qnpu/io/dump_writer.hpp"
#include "qnpu/io/engine_file.hpp"
#include "qnpu/io/error.hpp"
#include "qnpu/io/format_archive.hpp"
#include "qnpu/io/model_check.hpp"
#include "qnpu/io/model_file.hpp"
#include "qnpu/io/model_inputs.hpp"
#include "qnpu/io/names.hpp"
#include "qnpu/io/npz.hpp"
#include "qnpu/io/output_files.hpp"
#include "qnpu/io/pairing.hpp"
#include "qnpu/io/thread_pool.hpp"
#include "qnpu/io/weight_file.hpp"
