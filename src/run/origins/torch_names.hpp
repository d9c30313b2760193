// PyTorch's operators and backward nodes, from the names of their C++ code.
#pragma once

#include <string>
#include <string_view>

namespace kanalyze::run {

/// "add_Tensor" for the symbol of at::_ops::add_Tensor::call. Empty for any other function.
std::string_view dispatched_overload(std::string_view symbol);

/// "aten::add" for "add_Tensor".
std::string operator_name(std::string_view overload);

/// "MulBackward0" for that class's mangled name.
std::string node_name(const std::string& type);

/// Whether that operator creates such a node.
bool creates(std::string_view overload, std::string_view node);

}  // namespace kanalyze::run
