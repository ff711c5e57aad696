# What `cpack` makes of a build: bromide_VERSION_ARCHITECTURE.deb.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME bromide)
set(CPACK_PACKAGE_CONTACT "The Bromide maintainers" CACHE STRING "The Debian package's maintainer")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Bromide schedules and compiles pipelines for CUDA, OpenCL and the CPU. This
package has the commands, the libraries, the headers, the CMake package and the
manual.")

set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Kernels for the CPU are C, which is compiled and linked when a pipeline first runs.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "gcc | clang, libc6-dev")
# These are opened when they are needed, so dpkg-shlibdeps does not see them.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ocl-icd-libopencl1 | libopencl1")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
  "opencl-icd, libnvrtc13 | libnvrtc12 | libnvrtc11.2, libxgboost0, g++, cmake")

file(CONFIGURE OUTPUT debian/triggers CONTENT "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/debian/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
