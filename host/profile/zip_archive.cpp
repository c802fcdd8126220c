#include "host/profile/zip_archive.h"

#include <dlfcn.h>
#include <zip.h>

#include <array>

#include "runtime/core/error.h"
#include "transport/descriptor.h"

namespace bpte {
namespace {

constexpr size_t kLargestMemberBytes = size_t{1} << 30;

// libzip is loaded on first use: linking it would add three libraries to the start of every worker.
void* libzip_symbol(const char* name) {
  static void* const library = [] {
    void* newer = dlopen("libzip.so.5", RTLD_NOW);
    return newer != nullptr ? newer : dlopen("libzip.so.4", RTLD_NOW);
  }();
  void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
  require(symbol != nullptr, "reading it needs libzip, which is not installed");
  return symbol;
}

#define LIBZIP(function) reinterpret_cast<decltype(&(function))>(libzip_symbol(#function))

}  // namespace

ZipArchive::ZipArchive(const std::string& path) {
  InputFile::open(path);  // For its plainer reasons, and so as not to wait on a pipe.
  zip_t* archive = LIBZIP(zip_open)(path.c_str(), ZIP_RDONLY, nullptr);
  verify(archive != nullptr, "it is not a whole zip file");
  archive_.reset(archive, LIBZIP(zip_discard));
}

std::optional<std::string> ZipArchive::read(const std::string& member) const {
  if (LIBZIP(zip_name_locate)(archive_.get(), member.c_str(), 0) < 0) return std::nullopt;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(LIBZIP(zip_fopen)(archive_.get(), member.c_str(), 0),
                                                                LIBZIP(zip_fclose));
  std::string contents;
  std::array<char, size_t{64} << 10> piece{};
  while (true) {
    const zip_int64_t count = file ? LIBZIP(zip_fread)(file.get(), piece.data(), piece.size()) : -1;
    verify(count >= 0, "its member {} is damaged", member);
    if (count == 0) return contents;
    contents.append(piece.data(), count);
    verify(contents.size() <= kLargestMemberBytes, "its member {} is over 1 GiB", member);
  }
}

}  // namespace bpte
