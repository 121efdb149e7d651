/* What does it cost to make and remove a folder?
 *
 *   cc -O2 -shared -fPIC -o mine.so examples/make_folder.c
 *   latfloor run --call ./mine.so:make_folder
 */
#include <sys/stat.h>
#include <unistd.h>

int make_folder(void)
{
    return mkdir("scratch-folder", 0700) || rmdir("scratch-folder");
}
