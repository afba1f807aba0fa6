#include "toolworker/tool.h"

int main(int argc, char **argv)
{
	return toolworker_main(argc, argv, NULL);
}
