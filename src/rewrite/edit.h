// Edits of a pipeline that the rewrite rules share.
#pragma once

#include <string>
#include <vector>

#include "ir/pipeline.h"

namespace bromide::rewrite {

ir::Func& func_named(ir::Pipeline& pipeline, const std::string& name);

/// Throws CompileError if the name is taken.
void insert_before(ir::Pipeline& pipeline, const std::string& consumer, ir::Func func);
void insert_after(ir::Pipeline& pipeline, const std::string& producer, ir::Func func);

bool is_name_taken(const ir::Pipeline& pipeline, const std::string& name);
/// `wanted`, with a number added if that is taken.
std::string unused_name(const ir::Pipeline& pipeline, const std::string& wanted);

ir::Func make_func(std::string name, const std::vector<std::string>& vars,
                   std::vector<ir::Expr> values);
std::vector<std::string> var_names(const ir::Func& func);

/// One Call for each tuple element.
std::vector<ir::Expr> call(const ir::Func& func, const std::vector<ir::Expr>& args);

/// Makes `consumer` read `replacement` wherever it read `callee`.
void redirect_calls(ir::Func& consumer, const std::string& callee, const std::string& replacement);

}  // namespace bromide::rewrite
