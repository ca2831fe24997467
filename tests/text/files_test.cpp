#include "support/files.hpp"

#include <millrace/connectors/filesystems/compression.hpp>
#include <millrace/connectors/filesystems/glob.hpp>
#include <millrace/engine/files/local.hpp>

#include <doctest/doctest.h>
#include <fmt/core.h>

using doctest::Contains;
using namespace millrace;

namespace {

struct Tree {
  Tree(std::initializer_list<std::string> names) {
    for (const std::string& name : names) {
      files->create_directory(directory_of(dir / name));
      support::write_file(dir / name, name);
    }
  }

  std::string match(const std::string& pattern, EmptyMatch empty = EmptyMatch::refuse) const {
    std::string names;
    for (const std::string& path : match_files(*files, dir / pattern, empty)) {
      names += (names.empty() ? "" : " ") + path.substr((dir / "").size());
    }
    return names;
  }

  support::TempDir dir;
  std::shared_ptr<FileSystem> files = local_file_system();
};

}  // namespace

TEST_CASE("globs match files, sorted and each once") {
  const Tree tree{"b.txt", "a.txt", "é.txt", "ab.log", ".hidden.txt", "d/c.txt", "d/e/f.txt", "d/.git/g.txt"};
  CHECK(tree.match("*") == "a.txt ab.log b.txt é.txt");
  CHECK(tree.match("?.txt") == "a.txt b.txt é.txt");
  CHECK(tree.match("[b-z].txt") == "b.txt");
  CHECK(tree.match("[!a].txt") == "b.txt é.txt");
  CHECK(tree.match("{b,a,a*,missing}.{txt,log}") == "a.txt ab.log b.txt");
  CHECK(tree.match("{a,d/{c,e/f}}.txt") == "a.txt d/c.txt d/e/f.txt");
  CHECK(tree.match("*/*.txt") == "d/c.txt");
  CHECK(tree.match("**/*.txt") == "a.txt b.txt d/c.txt d/e/f.txt é.txt");
  CHECK(tree.match("d/**") == "d/c.txt d/e/f.txt");
  CHECK(tree.match("d/**.txt") == "d/c.txt d/e/f.txt");
  CHECK(tree.match(".*") == ".hidden.txt");
}

TEST_CASE("a name that exists as written is no pattern") {
  const Tree tree{"a[1].txt", "a1.txt", "{x,y}/z.txt", "run [2]/z.txt"};
  CHECK(tree.match("a[1].txt") == "a[1].txt");
  CHECK(tree.match("{x,y}/*") == "{x,y}/z.txt");
  CHECK(tree.match("run [2]/*.txt") == "run [2]/z.txt");
}

TEST_CASE("** does not go round a loop of links") {
  const Tree tree{"d/a.txt"};
  std::filesystem::create_directory_symlink(tree.dir.path(), tree.dir / "d/up");
  CHECK(tree.match("**/a.txt") == "d/a.txt");
}

TEST_CASE("file errors name the path and the cause") {
  const Tree tree{"d/a.txt"};
  CHECK_THROWS_WITH_AS(tree.match("b.txt"), Contains("b.txt: No such file"), IoError);
  CHECK_THROWS_WITH_AS(tree.match("b.txt", EmptyMatch::allow), Contains("b.txt: No such file"), IoError);
  CHECK_THROWS_WITH_AS(tree.match("*.csv"), Contains("no file matches"), IoError);
  CHECK(tree.match("*.csv", EmptyMatch::allow).empty());
  CHECK_THROWS_WITH_AS(tree.match("d"), Contains("/d: it is a directory"), IoError);
  CHECK_THROWS_WITH_AS(tree.files->open(tree.dir / "d"), Contains("/d: it is a directory"), IoError);
  CHECK_THROWS_WITH_AS(tree.files->create_directory(tree.dir / "d/a.txt/x"), Contains("a.txt: a file has that name"),
                       IoError);
  CHECK_THROWS_WITH_AS(tree.files->append("/dev/full")->write("x"), "cannot write /dev/full: No space left on device",
                       IoError);
  std::string bomb;
  for (int i = 0; i < 40; ++i) bomb += "{a,b}";
  CHECK_THROWS_WITH_AS(tree.match(bomb), Contains("more than 10000 alternatives"), IoError);
}

TEST_CASE("what we compress, the formats' own programs read") {
  const support::TempDir dir;
  const std::pair<Compression, const char*> programs[] = {
      {Compression::gzip, "gzip"}, {Compression::zstd, "zstd"}, {Compression::bzip2, "bzip2"}};
  for (const auto& [compression, program] : programs) {
    if (std::system(fmt::format("command -v {} >/dev/null", program).c_str()) != 0) continue;
    std::string members;
    for (const char* text : {"one\n", "", "two\n"}) compress_member(compression, text, members);
    support::write_file(dir / "in", members);
    REQUIRE(std::system(fmt::format("{} -dc <'{}' >'{}'", program, dir / "in", dir / "out").c_str()) == 0);
    CHECK(support::read_file(dir / "out") == "one\ntwo\n");
  }
}
