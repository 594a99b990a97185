/* Rust's standard library takes random bytes from bcryptprimitives.dll, which Wine 8.0 lacks. This stands in for it. */
#include <windows.h>
#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T length) {
    return RtlGenRandom(bytes, (ULONG)length);
}
