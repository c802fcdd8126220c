#include "host/html/html_report.h"

#include <string_view>

namespace bpte {
namespace {

constexpr const char* kPage =
#include "page.html.inc"
    ;
constexpr const char* kStyle =
#include "page.css.inc"
    ;
constexpr const char* kScript =
#include "page.js.inc"
    ;

// In JSON a '<' can only be inside a string. Without any, nothing can end the script element that holds the report.
std::string inert(const std::string& json) {
  std::string text;
  text.reserve(json.size());
  for (const char letter : json) text += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  return text;
}

}  // namespace

std::string to_html(const std::string& json) {
  std::string page = kPage;
  const auto fill = [&](std::string_view slot, std::string_view text) {
    page.replace(page.find(slot), slot.size(), text);
  };
  fill("{style}", kStyle);
  fill("{script}", kScript);
  fill("{report}", inert(json));  // Last, as it may hold the text of a slot.
  return page;
}

}  // namespace bpte
