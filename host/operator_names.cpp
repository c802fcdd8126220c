#include "host/operator_names.h"

#include <fnmatch.h>

#include <array>
#include <cctype>

namespace bpte {
namespace {

struct KindRule {
  std::string_view kind;
  const char* stems;  // An extended glob. The first rule that matches wins.
};

constexpr std::array kKindRules{
    KindRule{"attention", "*@(sdpa|attention)*"},
    KindRule{kConvolutionKind, "*conv@(olution|[123]d|transpose|withclamp)*"},
    KindRule{"resizing", "*@(upsample|resize|gridsampler)*"},
    KindRule{kProductKind, "@(mm|bmm|addmm|mixedmm|*matmul*|*linear*|*fullyconnected*|*matrixmultiply*)"},
    KindRule{"quantization", "@(*quantize*|*qparams*|convert*)"},
    KindRule{"pooling", "*pool*"},
    KindRule{"normalization", "*norm*"},
    KindRule{"softmax", "*softmax*"},
    KindRule{"reduction", "@(sum|mean*|prod|var*|amax|amin|max|min|argm??|any|cum*|*median|sort|topk)"},
    KindRule{"indexing", "@(index*|*scatter*|gather|embedding*|masked*|nonzero)"},
    KindRule{"data movement",
             "@(*copy*|*clone*|cat|concat*|stack|*pad*|*transpose*|*reshape|*slice*|*view|repeat*|flip|roll|move*|"
             "full*|empty*|arange|scalartensor|*shuffle|upload|download)"},
    KindRule{
        "elementwise",
        "@(add|sub*|rsub|mul*|div|pow|neg*|abs|exp*|log*|*sqrt|*square*|recip*|?(a)@(sin|cos|tan)*|erf|sigmoid|*elu|"
        "hard*|clamp|where|m??imum|floor*|ceil*|round|trunc|fmod|remainder|isnan|isinf|sign|bitwise*|eq|ne|[lg][te]|*"
        "elementwise*)"},
};

}  // namespace

std::string_view without_namespace(std::string_view name) {
  const size_t colons = name.find("::");
  return colons == std::string_view::npos ? name : name.substr(colons + 2);
}

std::string_view bare_name(std::string_view name) {
  name = without_namespace(name);
  name = name.substr(0, name.rfind('.'));
  return name.substr(name.rfind('.') + 1);
}

std::string operator_stem(std::string_view name) {
  name = bare_name(name);
  std::string stem;
  for (const unsigned char letter : name.substr(0, name.find('('))) {
    if (std::isalnum(letter) != 0) stem += static_cast<char>(std::tolower(letter));
  }
  return stem;
}

std::string_view operator_kind(std::string_view name) {
  const std::string stem = operator_stem(name);
  for (const KindRule& rule : kKindRules) {
    if (fnmatch(rule.stems, stem.c_str(), FNM_EXTMATCH) == 0) return rule.kind;
  }
  return "other";
}

}  // namespace bpte
