// Prints the table of ops and the extensions' declarations as JSON.
#include <cstdio>

#include "neuron_delegate/native/base/json.h"
#include "neuron_delegate/native/graph/extensions.h"
#include "neuron_delegate/native/ops/table.h"
#include "neuron_delegate/native/ops/value.h"

namespace neuron_delegate {
namespace {

Json TypeNames(Types types) {
  Json names = Json::Array();
  for (int type = 0; type < 32; ++type) {
    if (types >> type & 1) names.Add(ops::TypeName(static_cast<OperandType>(type)));
  }
  return names;
}

Json Describe(const ops::Row& row) {
  Json constants = Json::Array();
  for (int input = 0; input < 32; ++input) {
    if (row.constants >> input & 1) constants.Add(input);
  }
  return Json::Object()
      .Set("name", row.name)
      .Set("custom", row.custom)
      .Set("folded", row.lower == nullptr)
      .Set("version", row.version)
      .Set("types", TypeNames(row.types))
      .Set("constants", constants)
      .Set("note", row.note);
}

Json Describe(const Extension& extension) {
  Json inputs = Json::Object();
  for (const auto& [name, types] : extension.inputs) {
    if (name != nullptr) inputs.Set(name, TypeNames(types));
  }
  return Json::Object()
      .Set("name", extension.name)
      .Set("extension", extension.code.extension)
      .Set("code", extension.code.value)
      .Set("doc", extension.doc)
      .Set("inputs", inputs);
}

}  // namespace
}  // namespace neuron_delegate

int main() {
  using namespace neuron_delegate;
  Json rows = Json::Array(), extensions = Json::Array();
  for (const ops::Row& row : ops::Rows()) rows.Add(Describe(row));
  for (const Extension* each : extension::kAll) extensions.Add(Describe(*each));
  std::puts(Json::Object().Set("ops", rows).Set("extensions", extensions).text().c_str());
}
