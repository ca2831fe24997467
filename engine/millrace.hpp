#pragma once

// The model and the transforms that most pipelines use. The others each have a header in engine/transforms/.

#include <millrace/engine/base/log.hpp>
#include <millrace/engine/model/pipeline.hpp>
#include <millrace/engine/transforms/approximate.hpp>
#include <millrace/engine/transforms/co_group_by_key.hpp>
#include <millrace/engine/transforms/combine.hpp>
#include <millrace/engine/transforms/count.hpp>
#include <millrace/engine/transforms/create.hpp>
#include <millrace/engine/transforms/dead_letters.hpp>
#include <millrace/engine/transforms/distinct.hpp>
#include <millrace/engine/transforms/flatten.hpp>
#include <millrace/engine/transforms/group_by_key.hpp>
#include <millrace/engine/transforms/join.hpp>
#include <millrace/engine/transforms/keys.hpp>
#include <millrace/engine/transforms/latest.hpp>
#include <millrace/engine/transforms/map.hpp>
#include <millrace/engine/transforms/min_max.hpp>
#include <millrace/engine/transforms/par_do.hpp>
#include <millrace/engine/transforms/partition.hpp>
#include <millrace/engine/transforms/regex.hpp>
#include <millrace/engine/transforms/sample.hpp>
#include <millrace/engine/transforms/sum.hpp>
#include <millrace/engine/transforms/top.hpp>
#include <millrace/engine/transforms/window_into.hpp>
#include <millrace/engine/transforms/with_timestamps.hpp>
