#include "qnpu/io/dump.hpp"
#include "qnpu/io/output_files.hpp"
#include "support.hpp"

namespace qnpu::tool::test {

TEST(Files, AnInputIsNotReplacedUnderAnyName) {
  const Scratch scratch;
  const Path input = scratch.write("in/a.bin", "precious");
  std::filesystem::create_directory_symlink(scratch / "in", scratch / "link");
  const InputRecord inputs;
  read_file(input);
  for (const Path& alias : {input, scratch / "link/a.bin", scratch / "new/../in/a.bin"}) {
    EXPECT_TRUE(mentions(refusal_of([&] { write_file(alias, "x", Replace::any); }), "is an input"));
  }
  EXPECT_EQ(content_of(input), "precious");
}

TEST(Files, NoneAppearsIfOneOfAGroupFails) {
  const Scratch scratch;
  scratch.write("out/taken/inside", "");
  const std::string refusal = refusal_of([&] {
    OutputFiles files(Replace::own);
    files.add(scratch / "out/first", "1");
    files.add(scratch / "out/taken", "2");
    files.commit();
  });
  EXPECT_TRUE(mentions(refusal, "not an ordinary file"));
  const std::filesystem::directory_iterator entries(scratch / "out");
  EXPECT_EQ(std::distance(begin(entries), end(entries)), 1);
}

TEST(Files, AnOversizedOneIsRefusedUnread) {
  const Scratch scratch;
  const Path sparse = scratch.write("huge.bin", "");
  std::filesystem::resize_file(sparse, std::uintmax_t{3} << 30);
  EXPECT_TRUE(mentions(refusal_of([&] { read_file(sparse); }), "limit of 2048 MiB"));
  std::filesystem::resize_file(sparse, std::uintmax_t{1} << 30);
  EXPECT_TRUE(mentions(refusal_of([&] { read_dump(sparse, {DType::int8, {60}}); }), "17 MiB"));
  EXPECT_TRUE(mentions(run_qnpu({"check", sparse}).errors, "limit of 256 MiB"));
}

}  // namespace qnpu::tool::test
