#include "common/text.hpp"

#include "common/kernel_filter.hpp"
#include "support/catch.hpp"

namespace kanalyze {

TEST_CASE("control characters and broken UTF-8 are escaped") {
  CHECK(printable("a\x1b[2Jb\n") == "a\\x1b[2Jb\\x0a");
  CHECK(printable("\xc2\x9b") == "\\xc2\\x9b");
  CHECK(printable("\xff\xe2\x82") == "\\xff\\xe2\\x82");
  CHECK(printable("größe €") == "größe €");
}

TEST_CASE("eliding keeps both ends and whole characters") {
  CHECK(elide("abcdefghijklmnop", 9) == "abcd...op");
  CHECK(elide("short", 9) == "short");
  CHECK(elide("€€€€€€€€", 13) == "€€...€");
}

TEST_CASE("a misspelling finds the closest name") {
  CHECK(suggestion("qiuck", {"sol", "quick", "full"}) == "quick");
  CHECK_FALSE(suggestion("roofline", {"sol", "quick", "full"}));
  CHECK(closest_first("tendancies_x", {"halo", "compute_tendencies_z", "compute_tendencies_x"}) ==
        std::vector<std::string>{"compute_tendencies_x", "compute_tendencies_z", "halo"});
}

TEST_CASE("kernel patterns match substrings, whole mangled names and expressions") {
  CHECK(KernelFilter({}).matches("axpy<float>", "_Z4axpyIfEvPT_"));
  CHECK(KernelFilter({"py<fl"}).matches("axpy<float>", "_Z4axpyIfEvPT_"));
  CHECK(KernelFilter({"_Z4axpyIfEvPT_"}).matches("axpy<float>", "_Z4axpyIfEvPT_"));
  CHECK_FALSE(KernelFilter({"_Z4axpy"}).matches("axpy<float>", "_Z4axpyIfEvPT_"));
  CHECK(KernelFilter({"gemm", "regex:^a.*t>$"}).matches("axpy<float>", ""));
  CHECK(KernelFilter({"regex:(a|b)*c$"}).matches(std::string(512UL * 1024, 'a') + "c", ""));
  CHECK_THROWS_WITH(KernelFilter({"regex:("}), ContainsSubstring("not a valid regular expression"));
}

}  // namespace kanalyze
