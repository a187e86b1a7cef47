// Global macros of the toolkits and engines that games use, as far as they matter to a parser.
#pragma once

// NOLINTBEGIN(bugprone-macro-parentheses)

// Qt
#define slots
#define signals public
#define emit
#define foreach(variable, container) for (variable : container)
#define forever for (;;)

// Xlib
#define Status int
#define Bool int
#define True 1
#define False 0
#define None 0L
#define Success 0
#define Always 2
#define Above 0
#define Below 1
#define Complex 0
#define Convex 2
#define Unsorted 0
#define Expose 12
#define index(text, letter) strchr(text, letter)

// windows.h
#define near
#define far
#define pascal
#define small char
#define interface struct
#define IN
#define OUT
#define OPTIONAL
#define CONST const
#define ERROR 0
#define DELETE 0x10000L
#define Yield()

// Unreal, and Apple's AssertMacros.h
#define check(condition) ((condition) ? void() : __builtin_trap())
#define verify(condition) check(condition)
#define ensure(condition) (condition)
#define require(condition, label) check(condition)
#define TEXT(text) u##text
#define PI 3.1415926F
#define nil nullptr

// curses
#define box(window, vertical, horizontal) wborder(window, vertical, horizontal)
#define clear() wclear(stdscr)
#define erase() werase(stdscr)
#define move(y, x) wmove(stdscr, y, x)
#define refresh() wrefresh(stdscr)

// complex.h, and short names for attributes
#define I 1.0
#define noinline __attribute__((noinline))
#define always_inline __attribute__((always_inline))
#define likely(condition) __builtin_expect(condition, 1)

// A debugging allocator
#define new new (__FILE__, __LINE__)
#define delete noteDelete(__FILE__, __LINE__), delete

// NOLINTEND(bugprone-macro-parentheses)
