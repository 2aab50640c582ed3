// Says what a test needs that a sandbox does not give. The rules read a test's text, never its name or its result.

const call = (names, argument = "") => new RegExp(`(?<![\\w>:$]|function )(?:${names.trim().split(/\s+/).join("|")})\\s*\\(${argument}`, "i");

const WEB_SECTIONS = ["GET", "POST", "POST_RAW", "GZIP_POST", "DEFLATE_POST", "PUT", "COOKIE", "CGI", "EXPECTHEADERS"];
const PROCESS_SECTIONS = ["ARGS", "ENV", "STDIN", "CAPTURE_STDIO", "PHPDBG"];

const PROCESSES = call("exec shell_exec system passthru popen proc_\\w+ pcntl_\\w+ posix_\\w+ mail mb_send_mail getmypid getrusage sys_getloadavg");
const NETWORK = call(`p?fsockopen stream_socket_\\w+ socket_\\w+ gethostby\\w+ gethostname dns_\\w+ checkdnsrr getmxrr get_headers
  getservby\\w+ getprotoby\\w+ net_get_interfaces syslog openlog http_server\\w* php_cli_server_start`);
const OPENS_A_URL = /\b(?:include|require|fopen|file|readfile|opendir|copy)\w*[\s(]*['"](?:https?|ftps?):\/\//i;
const FILE_SYSTEM = call(`tmpfile tempnam mkdir rmdir unlink rename copy touch chmod chown chgrp lch\\w+ link symlink readlink linkinfo umask
  chdir chroot getcwd glob scandir opendir dir realpath\\w* l?stat file[acm]time file(?:size|perms|owner|group|inode|type)
  is_(?:dir|link|executable|writable|writeable) disk_\\w+ diskfreespace ftok getlastmod getmy(?:inode|uid|gid) get_current_user`);
// These also take a stream that is not a file.
const OPENS_A_FILE = call(
  `fopen file file_get_contents file_put_contents readfile parse_ini_file md5_file sha1_file highlight_file show_source
  php_strip_whitespace getimagesize get_meta_tags SplFileObject`,
  "(?!\\s*['\"](?:php://(?:memory|temp|output|std|filter)|data:))",
);
const FILE_CLASSES = /\b(?:(?:Recursive)?DirectoryIterator|FilesystemIterator|GlobIterator|SplFileInfo)\s*\(|\bhash_(?:hmac_|update_)?file\s*\(/i;

/** The reason to leave a test out, if its text shows one. */
export function unmetNeed({ sections, files }, extensions) {
  const included = Object.values(files).filter((file) => file.isNamed).map((file) => file.text);
  // A comment may name a function that the test never calls.
  const code = [sections.FILE, ...included].join("\n").replace(/^\s*(?:\/\/|#(?!\[)|\/?\*).*$/gm, "");
  const has = (names) => names.some((name) => name in sections);
  const wanted = sections.EXTENSIONS?.toLowerCase().match(/\S+/g) ?? [];
  const hasOwnWrapper = /stream_(?:wrapper_register|register_wrapper)/.test(code);

  if (wanted.some((name) => !extensions.includes(name))) return "another extension";
  if (has(WEB_SECTIONS)) return "a web request";
  if (/\bnew \\?Fiber\b|\bFiber::/.test(code)) return "fibers";
  if (NETWORK.test(code) || OPENS_A_URL.test(code)) return "the network";
  if (has(PROCESS_SECTIONS) || PROCESSES.test(code) || /TEST_PHP_|PHP_BINARY/.test(code)) return "processes";
  if (has(["CLEAN"]) || (!hasOwnWrapper && [FILE_SYSTEM, OPENS_A_FILE, FILE_CLASSES].some((rule) => rule.test(code)))) return "files";
  if (has(["INI"]) && /PHP Startup: /.test(sections.EXPECT ?? sections.EXPECTF)) return "a start-up setting";
  return undefined;
}
