#ifndef SHAPEJIT_GRAPH_PRINT_H_
#define SHAPEJIT_GRAPH_PRINT_H_

#include <string>

#include "graph/program.h"

namespace sj {

// A line for each input, node and output, and for each constant that is read,
// as in "v2: f32[n] = add(v0, 1)". A node that joins the next ends in " ->".
std::string ToString(const Program& program);

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_PRINT_H_
