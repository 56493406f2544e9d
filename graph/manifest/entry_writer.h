#ifndef SHAPEJIT_GRAPH_MANIFEST_ENTRY_WRITER_H_
#define SHAPEJIT_GRAPH_MANIFEST_ENTRY_WRITER_H_

#include <string>

#include "graph/manifest/manifest.h"
#include "graph/program.h"

namespace sj {

// The manifest entry that reads back as this program and coverage: one line for
// an eager call, and otherwise one for each node.
std::string WriteManifestEntry(const Program& program, Coverage coverage);

// The same with zeros for its scalars, sizes and positions, of which a process
// may meet any number. Their kinds and the lengths of lists remain.
std::string OutlineManifestEntry(const Program& program, Coverage coverage);

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_MANIFEST_ENTRY_WRITER_H_
