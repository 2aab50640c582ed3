// Comes before each of PHP's files, and supplies what WASI's libc lacks. Sockets, processes and users all fail.

#ifndef TENON_COMPAT_H
#define TENON_COMPAT_H

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <netdb.h>
#include <poll.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/socket.h>
#include <syslog.h>
#include <unistd.h>

#define TENON_FAILS (errno = ENOSYS, -1)
#define TENON_FINDS_NOTHING (errno = ENOSYS, NULL)

#define bind(...) TENON_FAILS
#define chown(...) TENON_FAILS
#define connect(...) TENON_FAILS
#define getdtablesize() 0
#define getgid() 0
#define getgrnam(...) TENON_FINDS_NOTHING
#define getgroups(...) TENON_FAILS
#define gethostbyaddr(...) TENON_FINDS_NOTHING
#define gethostbyname(...) TENON_FINDS_NOTHING
#define getpeername(...) TENON_FAILS
#define getppid() 1
#define getpwnam(...) TENON_FINDS_NOTHING
#define getpwuid(...) TENON_FINDS_NOTHING
#define getsockname(...) TENON_FAILS
#define getuid() 0
#define inet_addr(...) ((in_addr_t)-1)
#define listen(...) TENON_FAILS
#define mktemp(...) TENON_FINDS_NOTHING
#define pclose(...) TENON_FAILS
#define popen(...) TENON_FINDS_NOTHING
#define recvfrom(...) TENON_FAILS
#define sendto(...) TENON_FAILS
#define setsockopt(...) TENON_FAILS
#define socket(...) TENON_FAILS
#define umask(...) 022
#define openlog(...) ((void)0)
#define closelog() ((void)0)
#define syslog(...) ((void)0)
// Only the standard streams exist, and closing one does nothing.
#define dup(file) (file)

#define F_RDLCK 0
#define F_WRLCK 1
#define F_UNLCK 2
#define F_SETLK 6
#define F_SETLKW 7
#define MSG_OOB 1
#define POLLPRI 0
#define SO_ERROR 4
#define SOL_IP 0
#undef AF_UNIX

#endif
